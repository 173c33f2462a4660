package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/nats/trigger"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// runEmits is the service that carries out emit steps. As a service it has a step's timeouts and retries, and a slow
// stream of somebody else's holds up no partition.
func (c *Coordinator) runEmits(ctx context.Context) error {
	const concurrency = 64
	var emits errgroup.Group
	emits.SetLimit(concurrency)
	err := jet.Consume(ctx, c.js, c.emitConsumer(), concurrency, c.config.Logger, func(msg jetstream.Msg) {
		emits.Go(func() error {
			c.answerEmit(ctx, msg.Data())
			_ = msg.Ack() // an emit with no answer is sent again after its timeout
			return nil
		})
	})
	return errors.Join(err, emits.Wait())
}

func (c *Coordinator) emitConsumer() jetstream.ConsumerConfig {
	ns := c.config.namespace()
	return jet.DurableConfig(jet.EmitConsumer(ns), ns.Command(events.EmitService), true)
}

func (c *Coordinator) answerEmit(ctx context.Context, body []byte) {
	req, err := guard.Decode(events.EmitService, body)
	if err != nil || (req.Command.Expires != 0 && req.Command.Expires < events.At(c.store.Now())) {
		return
	}
	ctx, cancel := jet.Bounded(context.WithoutCancel(ctx))
	defer cancel()
	result := req.Command.Answer(events.PhaseDo, events.Succeeded)
	if err := c.emit(ctx, req); err != nil {
		result.Outcome, result.Error = events.Retry, &events.Error{Code: events.CodeUnavailable, Message: err.Error()}
	}
	if answer, err := guard.Encode(req, &result); err == nil {
		_, _ = c.store.Journal.Publish(ctx, c.store.Namespace.Result(req.Command.Partition, events.EmitService), answer)
	}
}

// emit publishes the event under an id that no attempt changes.
func (c *Coordinator) emit(ctx context.Context, req *guard.Request) error {
	var input machine.EmitInput
	if err := jsonx.Unmarshal(req.Command.Input, &input); err != nil {
		return err
	}
	if trigger.Reserved(input.Subject) {
		return fmt.Errorf("subject %q belongs to sagajet or NATS", input.Subject)
	}
	id := req.Command.Instance + ":" + req.Command.Key
	step, _, _ := strings.Cut(req.Command.Step, "/") // a compensation's event names the step that it undoes
	event := map[string]any{
		"specversion": "1.0", "id": id, "type": input.Type, "time": req.Command.FirstSent.Time(), "sagaid": req.Command.Saga, "sagastep": step,
		"source":          cmp.Or(input.Source, "/sagajet/"+c.store.Namespace.String()+"/"+req.Command.Name),
		"datacontenttype": "application/json", "data": input.Data,
	}
	for name, value := range input.Attributes {
		event[name] = value
	}
	for name, value := range map[string]string{"traceparent": req.TraceParent, "tracestate": req.TraceState} {
		if value != "" {
			event[name] = value
		}
	}
	body, err := jsonx.Append(nil, event)
	if err != nil {
		return err
	}
	msg := &nats.Msg{Subject: input.Subject, Header: nats.Header{"Content-Type": {events.ContentType}}, Data: body}
	if _, err := c.js.PublishMsg(ctx, msg, jetstream.WithMsgID(id)); err != nil {
		return fmt.Errorf("publishing to %q, which a stream must capture: %w", input.Subject, err)
	}
	return nil
}

package trigger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/jet"
)

// ConsumerNames returns the name of each trigger's consumer. It stays the same across versions, and so keeps its
// position, for as long as the trigger has the same subject, type and verb.
func ConsumerNames(ns events.Namespace, p *plan.Plan) []string {
	names := make([]string, len(p.Triggers))
	seen := map[string]int{}
	for i, t := range p.Triggers {
		identity := fmt.Sprintf("%q %q %t %t", t.Source.Subject, t.Source.Type, t.Source.Start, t.Source.Cancel)
		seen[identity]++
		sum := sha256.Sum256(fmt.Append(nil, identity, seen[identity]))
		names[i] = fmt.Sprintf("sagajet_%s_on_%s_%x", ns, p.Name, sum[:5])
	}
	return names
}

// CheckSubjects makes sure that a stream captures each subject of a definition's triggers and emit steps.
func CheckSubjects(ctx context.Context, bus *jet.Bus, p *plan.Plan, createStreams bool) error {
	var subjects []string
	for _, t := range p.Triggers {
		subjects = append(subjects, t.Source.Subject)
	}
	for _, node := range p.Nodes {
		if node.Kind != plan.Emit {
			continue
		}
		if Reserved(node.Emit.Subject) {
			return jet.Permanent(fmt.Errorf("step %s emits to %q, which belongs to sagajet or NATS", node.Name, node.Emit.Subject))
		}
		subjects = append(subjects, node.Emit.Subject)
	}
	for _, subject := range subjects {
		_, err := jet.FindStream(ctx, bus.JS, subject)
		if errors.Is(err, jet.ErrNoStream) && createStreams && !Reserved(subject) {
			_, err = jet.Capture(ctx, bus.JS, subject, bus.Layout.Replicas)
		}
		if errors.Is(err, jet.ErrNoStream) {
			return fmt.Errorf("%w: make one, or pass --create-streams", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Reserved reports whether a subject is one that no definition may publish to.
func Reserved(subject string) bool {
	return strings.HasPrefix(subject, "sagajet.") || strings.HasPrefix(subject, "$") || strings.HasPrefix(subject, "_INBOX")
}

// Provision makes the consumers of a definition's triggers, so that they read from now on even with no coordinator up.
func Provision(ctx context.Context, bus *jet.Bus, p *plan.Plan) error {
	for i, name := range ConsumerNames(bus.Namespace, p) {
		source := p.Triggers[i].Source
		if _, err := jet.Durable(ctx, bus.JS, jet.DurableConfig(name, source.Subject, source.FromAll)); err != nil {
			return fmt.Errorf("reading %q: %w", source.Subject, err)
		}
	}
	return nil
}

// Retire deletes the consumers of the triggers that a new version no longer has.
func Retire(ctx context.Context, bus *jet.Bus, old, current *plan.Plan) error {
	kept := ConsumerNames(bus.Namespace, current)
	for i, name := range ConsumerNames(bus.Namespace, old) {
		if slices.Contains(kept, name) {
			continue
		}
		stream, err := jet.FindStream(ctx, bus.JS, old.Triggers[i].Source.Subject)
		if err == nil {
			err = stream.DeleteConsumer(ctx, name)
		}
		if err != nil && !errors.Is(err, jet.ErrNoStream) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
	}
	return nil
}

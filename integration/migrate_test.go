package integration

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

func defineAgain(site *sagarun.Site, yaml string) {
	site.T.Helper()
	must(site.T, redefine(site, yaml))
}

func operateOnAll(site *sagarun.Site, filter client.Filter, op client.OperateRequest, want int) {
	site.T.Helper()
	outcomes, err := site.Client.OperateAll(site.Ctx, client.BulkRequest{Filter: filter, Operation: op})
	if must(site.T, err); len(outcomes) != want {
		site.T.Fatalf("%s took %d sagas", op.Verb, len(outcomes))
	}
	for _, o := range outcomes {
		if o.Error != "" || o.Ignored != "" {
			site.T.Fatalf("%s: %+v", op.Verb, o)
		}
	}
}

func TestAThousandSagasStuckOnATypoCompleteAfterOneMigrationAndOneRetry(t *testing.T) {
	t.Parallel()
	const sagas, typo = 1000, `{name: order, steps: [{name: pay, do: work.a, pivot: true}, {name: ship, do: work.b, with: "${input.addr}"}]}`
	site := sagarun.New(t)
	site.Ctx = t.Context()
	site.Coordinate(typo)
	var paid, shipped atomic.Int64
	site.Serve("work", noOp("a", &paid), noOp("b", &shipped))
	inParallel(sagas, 128, func(i int) { site.Run("order", strconv.Itoa(i), map[string]int{"address": i}) })
	defineAgain(site, strings.Replace(typo, "input.addr", "input.address", 1))
	for _, verb := range []events.Verb{events.VerbMigrate, events.VerbRetry} {
		operateOnAll(site, client.Filter{Code: events.CodeBadExpression}, client.OperateRequest{Verb: verb}, sagas)
	}
	inParallel(sagas, 16, func(i int) { site.Await(strconv.Itoa(i), "it completes", is(events.Completed)) })
	if paid.Load() != sagas || shipped.Load() != sagas {
		t.Errorf("%d were paid, and %d shipped", paid.Load(), shipped.Load())
	}
	verifyAll(site)
}

func TestALargeSagaThatLosesStepsInAMigrationIsReadBackWhole(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	const definition = `{name: big, steps: [{name: each, for_each: "${input}", concurrency: 16, steps: [%s{name: a, do: work.a, compensate: work.undo_a}]}, {name: go, wait: go}]}`
	stop := site.Coordinate(fmt.Sprintf(definition, "{name: note, set: 1}, "))
	var ran atomic.Int64
	site.Serve("work", noOp("a", &ran))
	site.Start("big", "s", make([]int, 100))
	waiting := client.Filter{Waiting: "go"}
	natstest.Eventually(t, "it waits", func() bool {
		page, err := site.Client.List(site.Ctx, client.ListRequest{Filter: waiting})
		return err == nil && len(page.Sagas) == 1
	})
	defineAgain(site, fmt.Sprintf(definition, ""))
	operateOnAll(site, waiting, client.OperateRequest{Verb: events.VerbMigrate}, 1)
	stop()
	site.CoordinateWith(coordinator.Config{})
	signal(site, "s", "go")
	if s := site.Await("s", "it completes", is(events.Completed)); len(s.Steps) != 101 || ran.Load() != 100 {
		t.Errorf("it has %d steps, and %d ran", len(s.Steps), ran.Load())
	}
	verifyAll(site)
}

func TestFailingSagasAreFoundAndRetriedAtOnce(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate(`{name: slow, steps: [{name: call, do: work.call, retry: {delay: 1h, max_delay: 1h}}, {name: go, wait: go}]}`)
	site.Serve("work", participant.Action[bool, any]{Name: "call", Do: func(_ context.Context, c participant.Call[bool]) (any, error) {
		if c.Input && c.Attempt == 1 {
			return nil, context.DeadlineExceeded
		}
		return nil, nil
	}})
	site.Start("slow", "fine", false)
	site.Start("slow", "failing", true)
	site.Await("failing", "it has erred", func(s *client.Saga) bool { return s.Step("call").Error != nil })
	operateOnAll(site, client.Filter{Failing: true}, client.OperateRequest{Verb: events.VerbRetry, Now: true}, 1)
	site.Await("failing", "it goes on", func(s *client.Saga) bool { return s.Step("go") != nil })
}

func TestRetentionDropsTheIndexEntriesOfASagaWithIt(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.CoordinateWith(coordinator.Config{Retention: time.Second, Definitions: sagarun.Parse(t, `
		{name: labelled, labels: {a: "${saga.id}", b: fixed}, steps: [{name: go, wait: go}]}
		---
		{name: plain, steps: [{name: go, wait: go}]}`)})
	store := site.Store()
	awaitEntries := func(want uint64) {
		natstest.Eventually(t, fmt.Sprint("the index has ", want, " entries"), func() bool {
			n, err := store.State.Count(site.Ctx, record.Labels)
			return err == nil && n == want
		})
	}
	site.Start("plain", "plain", nil)
	site.Start("labelled", "kept", nil)
	site.Start("labelled", "dropped", nil)
	awaitEntries(4)
	signal(site, "dropped", "go")
	awaitEntries(2)
	if page, err := site.Client.List(site.Ctx, client.ListRequest{Filter: client.Filter{Labels: client.Labels{"b": "fixed"}}}); err != nil || len(page.Sagas) != 1 {
		t.Errorf("%+v, %v", page, err)
	}
}

// BenchmarkFind looks among 100,000 stored sagas, of which 1,000 wait, and each customer has 10.
func BenchmarkFind(b *testing.B) {
	site := benchSite(b, false)
	site.Ctx = b.Context()
	site.Coordinate(`{name: order, labels: {customer: "${input % 10000}"}, steps: [{name: go, when: "${input % 100 == 0}", wait: approved}]}`)
	inParallel(100_000, 256, func(i int) { site.Start("order", strconv.Itoa(i), i) })
	natstest.Eventually(b, "the positions have caught up", func() bool {
		behind, _, err := site.Store().Lag(site.Ctx)
		return err == nil && behind == 0
	})
	for want, filter := range map[int]client.Filter{10: {Labels: client.Labels{"customer": "42"}}, 1000: {Waiting: "approved"}} {
		b.Run(map[int]string{10: "label", 1000: "waiting"}[want], func(b *testing.B) {
			for b.Loop() {
				if page, err := site.Client.List(site.Ctx, client.ListRequest{Filter: filter}); err != nil || len(page.Sagas) != want {
					b.Fatal(len(page.Sagas), err)
				}
			}
		})
	}
}

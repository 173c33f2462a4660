package guard

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
)

func TestDistinctStepsHaveDistinctKeysThatEveryStoreTakes(t *testing.T) {
	valid, seen := regexp.MustCompile(`^[-_=a-zA-Z0-9]+\.[-/_=a-zA-Z0-9]+$`), map[string]bool{}
	long := strings.Repeat("s", 100)
	for _, id := range []string{"a", "a.b", "a=b", "*", long, long + "s"} {
		for _, step := range []string{"b", "b.c", "b[1]", "b=5b1=5d", "b/undo", "é", long, long + "1", long + "2"} {
			key := Key(id, step)
			if seen[key] || len(key) > 201 || !valid.MatchString(key) {
				t.Errorf("%q and %q have the key %q", id, step, key)
			}
			seen[key] = true
		}
	}
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time                        { return time.UnixMilli(1) }
func (stoppedClock) AfterFunc(time.Duration, func()) Timer { return stoppedClock{} }
func (stoppedClock) Stop() bool                            { return true }

// handle sends one command to a handler that succeeds, and returns how often that ran.
func handle(t *testing.T, store Store) (result *events.Result, runs int) {
	actions, err := NewActions(Action{Name: "a", Do: func(context.Context, *Invocation) Answer {
		runs++
		return Answer{Outcome: events.Succeeded}
	}})
	if err != nil {
		t.Fatal(err)
	}
	g := New(Config{Store: store, Clock: stoppedClock{}, Token: func() uint64 { return 1 }}, actions)
	req := &Request{Phase: events.PhaseDo, Command: &events.Command{Saga: "s", Step: "a", Action: "a"}}
	result = g.Handle(t.Context(), req).Result
	return result, runs
}

func TestARecordThatCannotBeReadIsNeverGuessedAt(t *testing.T) {
	for value, want := range map[string]string{`{"v":2,"do":[]}`: "upgrade sagajet", `{}`: "damaged", `locked`: "damaged"} {
		store := new(MemoryStore)
		if _, err := store.Swap(t.Context(), "s.a", []byte(value), 0, time.Time{}); err != nil {
			t.Fatal(err)
		}
		if r, runs := handle(t, store); runs != 0 || r.Outcome != events.Retry || !strings.Contains(r.Error.Message, want) {
			t.Errorf("%s gave %+v after %d runs", value, r, runs)
		}
	}
}

// counting counts calls, and may lose the answer to each write.
type counting struct {
	MemoryStore
	loads, swaps int
	lose         bool
}

func (c *counting) Load(ctx context.Context, key string) ([]byte, uint64, error) {
	c.loads++
	return c.MemoryStore.Load(ctx, key)
}

func (c *counting) Swap(ctx context.Context, key string, value []byte, revision uint64, now time.Time) (uint64, error) {
	c.swaps++
	revision, err := c.MemoryStore.Swap(ctx, key, value, revision, now)
	if c.lose {
		return 0, errors.New("timeout")
	}
	return revision, err
}

func TestAFirstCommandCostsTwoWritesAndNoRead(t *testing.T) {
	store := new(counting)
	if r, _ := handle(t, store); r.Outcome != events.Succeeded || store.loads != 0 || store.swaps != 2 {
		t.Errorf("%s took %d reads and %d writes", r.Outcome, store.loads, store.swaps)
	}
}

func TestAWriteWhoseAnswerIsLostIsFoundByReading(t *testing.T) {
	if r, runs := handle(t, &counting{lose: true}); r.Outcome != events.Succeeded || runs != 1 {
		t.Errorf("got %+v after %d runs", r, runs)
	}
}

func TestFieldsOfALaterBuildSurviveARewrite(t *testing.T) {
	rec, err := decodeRecord([]byte(`{"v":1,"i":"x","in_record":1,"do":{"in_call":2},"runs":[{"claim":7,"in_run":3}]}`))
	if err != nil {
		t.Fatal(err)
	}
	rec.Do.Outcome, rec.Runs[0].Claim = events.Succeeded, 0
	rec.Runs = append(rec.Runs, call{Blind: true})
	const want = `{"do":{"in_call":2,"is":"succeeded"},"i":"x","in_record":1,"runs":[{"in_run":3},{"blind":true}],"v":1}`
	if got := string(rec.encode()); got != want {
		t.Errorf("got %s", got)
	}
}

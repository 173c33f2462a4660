package manual

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/sagatest"
)

func shopActions(provider *fakeProvider) []participant.Handler {
	return []participant.Handler{
		participant.Action[int, Receipt]{
			Name: "charge", UndoName: "refund",
			Do: func(ctx context.Context, call participant.Call[int]) (Receipt, error) {
				return provider.Charge(ctx, call.Key, Payment{call.Input})
			},
			Undo: func(ctx context.Context, call participant.UndoCall[int, Receipt]) (bool, error) {
				return provider.RefundByKey(ctx, call.StepKey, call.Key)
			},
		},
		participant.Action[int, string]{
			Name: "ship",
			Do:   func(context.Context, participant.Call[int]) (string, error) { return "parcel", nil },
		},
	}
}

func TestPurchase(t *testing.T) {
	purchase := sagatest.Load(t, "testdata/purchase.yaml")
	sagatest.Sweep(t, func() sagatest.Case {
		provider := newFakeProvider()
		return sagatest.Case{
			Saga:     purchase,
			Services: []*sagajet.Service{{Name: "shop", Actions: shopActions(provider)}},
			Input:    30,
			Check: func(r *sagatest.Result) error {
				if r.Status != events.Completed && provider.Taken() != 0 {
					return fmt.Errorf("the saga is %s, and the customer has paid %d", r.Status, provider.Taken())
				}
				return nil
			},
		}
	})
}

func purchaseAt(t *testing.T, provider *fakeProvider) sagatest.Case {
	return sagatest.Case{
		Saga: sagatest.Load(t, "testdata/purchase.yaml"), Input: 30,
		Services: []*sagajet.Service{{Name: "shop", Actions: shopActions(provider)}},
	}
}

func TestAFailedRefundIsOwed(t *testing.T) {
	c := purchaseAt(t, newFakeProvider())
	r := sagatest.Run(t, c, sagatest.Declined("ship"), sagatest.UndoFailed("charge"))
	// r.Status is stuck, and r.Owed is [charge]
	if r.Status != events.Stuck || !slices.Equal(r.Owed, []string{"charge"}) {
		t.Error(r.Story())
	}
}

func TestAWebhookAndAnApprovalComeAtTheirTimes(t *testing.T) {
	provider := newFakeProvider()
	start := participant.Action[int, any]{
		Name: "charge", UndoName: "refund",
		Do: func(context.Context, participant.Call[int]) (any, error) { return nil, nil },
		Undo: func(ctx context.Context, call participant.UndoCall[int, any]) (bool, error) {
			return provider.RefundByKey(ctx, call.StepKey, call.Key)
		},
	}
	c := sagatest.Case{Input: 30, Saga: sagajet.Define("purchase", func(f *sagajet.Flow, cents sagajet.Value[int]) sagajet.Value[Receipt] {
		sagajet.Do(f, &sagajet.Service{Name: "shop"}, start, cents)
		receipt := sagajet.Await(f, sagajet.Completion[Receipt]{})
		sagajet.Wait(f, sagajet.Signal[any]("approved"))
		return receipt
	})}
	c.TimedSignals = []sagatest.Signal{{Name: "approved", After: 2 * time.Hour}}
	c.Completions = []sagatest.Completion{{Step: "charge", After: time.Minute, Settle: func(key string) (output any, declined string) {
		receipt, _ := provider.Charge(t.Context(), key, Payment{Cents: 30})
		return receipt, ""
	}}}
	if r := sagatest.Run(t, c); string(r.Output) != `{"ID":"test:charge"}` || r.Elapsed != 2*time.Hour || provider.Taken() != 30 {
		t.Error(r.Story())
	}
}

// witness is a test that may fail.
type witness struct {
	testing.TB
	failure chan string
}

func (w witness) Fatalf(format string, args ...any) {
	w.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestACarelessRefundFailsWithTheStoryOnThePage(t *testing.T) {
	w := witness{t, make(chan string, 1)}
	go func() {
		defer close(w.failure)
		sagatest.Sweep(w, func() sagatest.Case {
			provider := newFakeProvider()
			provider.careless = 30
			c := purchaseAt(t, provider)
			c.Check = func(r *sagatest.Result) error {
				if r.Status != events.Completed && provider.Taken() != 0 {
					return fmt.Errorf("the saga is %s, and the customer has paid %d", r.Status, provider.Taken())
				}
				return nil
			}
			return c
		})
	}()
	if story := <-w.failure; story == "" || !strings.Contains(words(read(t, "../../docs/testing.md")), words(story)) {
		t.Errorf("the page does not have this story:\n%s", story)
	}
}

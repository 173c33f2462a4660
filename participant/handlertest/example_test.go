package handlertest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
)

func Example() {
	charges := map[string]int{}
	bank, err := handlertest.New(participant.Config{}, participant.Action[int, string]{
		Name: "charge", UndoName: "refund",
		Do: func(_ context.Context, call participant.Call[int]) (string, error) {
			if call.Input > 100 {
				return "", participant.Decline("limit", "at most 100")
			}
			charges[call.Key] = call.Input
			return "receipt", nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[int, string]) (bool, error) {
			_, found := charges[call.StepKey]
			delete(charges, call.StepKey)
			return found, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	fmt.Println(bank.Step("charge", 500).Do(ctx))

	lost := bank.Step("charge", 5)
	fmt.Println(lost.DoAndLoseAnswer(ctx), "|", lost.Undo(ctx))

	late := bank.Step("charge", 5)
	fmt.Println(late.Undo(ctx), "|", late.Do(ctx))
	fmt.Println(len(charges), "charges are left")
	// Output:
	// declined limit
	// retry timeout | succeeded undone
	// succeeded never_ran | refused
	// 0 charges are left
}

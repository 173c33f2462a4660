package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
	"github.com/sagajet/sagajet/participant/metrics"
)

func Example() {
	ctx, registry := context.Background(), prometheus.NewRegistry()
	for range 2 { // two instances share the registry
		measure, err := metrics.Middleware(registry)
		if err != nil {
			log.Fatal(err)
		}
		// In a service, this is participant.New.
		bank, err := handlertest.New(participant.Config{Service: "bank", Middleware: []participant.Middleware{measure}},
			participant.Action[int, int]{Name: "debit", Do: func(context.Context, participant.Call[int]) (int, error) { return 0, nil }})
		if err != nil {
			log.Fatal(err)
		}
		bank.Step("debit", 5).Do(ctx)
		bank.Step("rob", 5).Do(ctx)
	}

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			fmt.Print(family.GetName())
			for _, label := range m.GetLabel() {
				fmt.Printf(" %s=%s", label.GetName(), label.GetValue())
			}
			fmt.Println(":", m.GetCounter().GetValue()+m.GetGauge().GetValue()+float64(m.GetHistogram().GetSampleCount()))
		}
	}
	// Output:
	// sagajet_participant_duration_seconds action= phase=do service=bank: 2
	// sagajet_participant_duration_seconds action=debit phase=do service=bank: 2
	// sagajet_participant_in_flight service=bank: 0
	// sagajet_participant_messages_total action= finding= outcome=retry phase=do service=bank: 2
	// sagajet_participant_messages_total action=debit finding= outcome=succeeded phase=do service=bank: 2
}

package machine_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/testkit/randsaga"
)

// FuzzEvents gives a running saga a few messages, one a line, each under every subject that takes it.
func FuzzEvents(f *testing.F) {
	var plans []*plan.Plan
	for seed := range uint64(16) {
		p, err := plan.Compile(randsaga.Definition(rand.New(rand.NewPCG(seed, 0)), "fuzzed"))
		if err != nil {
			f.Fatal(err)
		}
		plans = append(plans, p)
	}
	event := func(kind, data string) string {
		return `{"specversion":"1.0","id":"1","source":"s","type":"sagajet.` + kind + `.v1","data":{"saga":"t","instance":"1-1000",` + data + "}}\n"
	}
	for i := range plans {
		f.Add(uint8(i), []byte(event("result", `"step":"s1","phase":"do","attempt":1,"outcome":"succeeded","output":{"n":19.90}`)+
			event("signal", `"signal":"go","data":[1]`)+event("timer", `"x":0`)+event("start", `"name":"fuzzed","input":{}`)))
		f.Add(uint8(i), []byte(event("result", `"step":"s1","phase":"do","attempt":1,"outcome":"pending","delay_ms":5,"state":1`)+
			event("operation", `"verb":"cancel","force":true`)+
			event("result", `"step":"s1","phase":"undo","run":1,"attempt":1,"outcome":"failed","finding":"nothing_found","error":{"code":"c","details":{}}`)+
			event("operation", `"verb":"skip","step":"s1"`)))
	}
	f.Add(uint8(0), []byte(event("compensate", `"step":"s1","action":"do","undo":{"run":1,"action":"undo","cause":null}`)))
	routes := []events.Route{
		{Kind: events.KindStart}, {Kind: events.KindSignal}, {Kind: events.KindOperation}, {Kind: events.KindTimer},
		{Kind: events.KindResult, Service: "a"}, {Kind: events.KindResult, Service: "b"}, {Kind: events.KindResult, Service: events.EmitService},
	}
	f.Fuzz(func(t *testing.T, which uint8, lines []byte) {
		now := time.UnixMilli(1000)
		start := &machine.Input{Seq: 1, Stored: now, Saga: "t", Start: &events.Start{Input: []byte(randsaga.Input)}}
		s, _ := machine.Begin(plans[int(which)%len(plans)], start, 0)
		for body := range bytes.Lines(lines) {
			_, _ = guard.Decode("a", body) // a participant reads events too
			for _, route := range routes {
				in, err := machine.ReadInput(route, body, 2, now.Add(3*time.Second))
				if err != nil {
					continue
				}
				now = in.Stored
				for _, m := range s.Render(s.Apply(in, 0).Sends, machine.Address{}) {
					if !json.Valid(m.Body) {
						t.Fatalf("it sent %q", m.Body)
					}
				}
				if s.Broken != nil {
					t.Fatal(s.Broken)
				}
			}
		}
	})
}

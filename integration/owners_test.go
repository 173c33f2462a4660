//go:build unix

package integration

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

var apiTime = regexp.MustCompile(`"(ts|time|first_ts|last_ts)":"(20[^"]+)"`)

// shiftClock makes the server's clock seem to be off, which is the same as every client's being off the other way.
func shiftClock(by time.Duration) edit {
	return func(line []string, payload []byte) []byte {
		if reply := strings.Split(line[3], "."); reply[0] == "$JS" && reply[1] == "ACK" {
			stored, _ := strconv.ParseInt(reply[len(reply)-2], 10, 64)
			reply[len(reply)-2] = strconv.FormatInt(stored+int64(by), 10)
			line[3] = strings.Join(reply, ".")
		}
		if !bytes.Contains(payload, []byte("io.nats.jetstream.api")) {
			return payload
		}
		return apiTime.ReplaceAllFunc(payload, func(field []byte) []byte {
			parts := apiTime.FindSubmatch(field)
			at, _ := time.Parse(time.RFC3339Nano, string(parts[2]))
			return []byte(`"` + string(parts[1]) + `":"` + at.Add(by).Format(time.RFC3339Nano) + `"`)
		})
	}
}

func TestClocksThatAreAnHourOffChangeNoOutcome(t *testing.T) {
	for _, by := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(by.String(), func(t *testing.T) {
			t.Parallel()
			site := sagarun.At(t, newTap(t, natstest.Server(t).URL(), shiftClock(by)).url)
			site.Coordinate(`
			name: timed
			deadline: 30m
			steps:
			  - {name: nap, sleep: 200ms}
			  - {name: a, do: work.a, timeout: 10m, retry: {attempts: 1}}
			  - {name: never, wait: never, timeout: 100ms, on_error: continue}`)
			site.Serve("work", noOp("a", new(atomic.Int64)))
			s := site.Run("timed", "s", nil)
			if s.Status != events.Completed || s.Steps[2].Error.Code != events.CodeTimeout || s.Steps[0].Ended.Sub(s.Created) < 200*time.Millisecond {
				t.Errorf("%+v", s)
			}
			if off := time.Until(s.Ended) - by; off.Abs() > 10*time.Minute {
				t.Errorf("the saga's times are not the server's, by %v", off)
			}
		})
	}
}

func TestDeposedCoordinatorLosesItsWriteAndSendsNothingNew(t *testing.T) {
	t.Parallel()
	const definition = `{name: w, steps: [{name: go, wait: go}, {name: a, do: work.a, timeout: 1h}]}`
	site, conflict := sagarun.New(t), newGate(t)
	link := newTap(t, site.URL, func(_ []string, payload []byte) []byte {
		if bytes.Contains(payload, []byte(`"err_code":10071`)) && bytes.Contains(payload, []byte("_state")) {
			conflict.open()
		}
		return payload
	})
	sagarun.At(t, link.url).CoordinateWith(coordinator.Config{Definitions: sagarun.Parse(t, definition), Partitions: 1})
	site.Start("w", "s", nil)
	s := site.Store()
	natstest.Eventually(t, "the first coordinator has nothing left to write", func() bool {
		positions, _, err := s.Positions(site.Ctx)
		info, infoErr := s.JournalInfo(site.Ctx)
		return err == nil && infoErr == nil && positions[0].Seq == info.State.LastSeq
	})

	link.held.Lock() // it still hears the signal and decides, but its write is on its way for a long time
	publish(site, s, s.Namespace.Input(0, events.KindSignal), event(site, s, events.TypeSignal, events.Signal{Saga: "s", Signal: "go"}))
	site.Coordinate(definition)
	site.Await("s", "the other coordinator has sent the command", func(s *client.Saga) bool { return s.Step("a") != nil })
	link.held.Unlock()
	conflict.await(t, "the deposed coordinator has lost its write")

	var ran atomic.Int64
	site.Serve("work", noOp("a", &ran))
	site.Await("s", "the saga is complete", is(events.Completed))
	commands := map[string]bool{}
	must(t, jet.Scan(site.Ctx, s.JournalStream(), jet.Range{Filter: s.Namespace.Command("work")}, func(m jet.Message) error {
		commands[string(m.Data)] = true
		return nil
	}))
	if len(commands) != 1 || ran.Load() != 1 {
		t.Errorf("the step ran %d times, and its commands were %v", ran.Load(), commands)
	}
}

// A cluster's leader answers stale only by chance, so the tap gives the answers that a deposed one would.
func TestStaleReadsOnAClusterLeadToNoWrongDecision(t *testing.T) {
	t.Parallel()
	nodes := readCompose(t)
	for _, name := range natsNames {
		nodes.start(name, nil).Await("Server is ready")
	}
	url := "nats://" + nodes.address("nats1:4222")
	var mu sync.Mutex
	var stale [][]byte
	link := newTap(t, url, func(_ []string, payload []byte) []byte {
		mu.Lock()
		defer mu.Unlock()
		if len(stale) > 0 && bytes.Contains(payload, []byte(`_state.s.s"`)) {
			payload, stale = stale[0], stale[1:]
		}
		return payload
	})
	site := sagarun.At(t, url)
	config := coordinator.Config{Replicas: 3, MaxBytes: 64 << 20, Definitions: sagarun.Parse(t, `{name: w, steps: [{name: one, wait: one}, {name: two, wait: two}]}`)}
	stop := site.CoordinateWith(config)
	read := func(key string) []byte {
		query, _ := json.Marshal(map[string]string{"last_by_subj": "$KV." + jet.StateBucket("") + "." + key})
		answer, err := site.JS.Conn().RequestWithContext(site.Ctx, "$JS.API.STREAM.MSG.GET."+jet.BucketStream(jet.StateBucket("")), query)
		must(t, err)
		return answer.Data
	}
	missing := read("s.s")
	site.Start("w", "s", nil)
	older := read("s.s")
	signal(site, "s", "one")
	stop()

	sagarun.At(t, link.url).CoordinateWith(config)
	mu.Lock()
	stale = [][]byte{missing, older, missing, older}
	mu.Unlock()
	signal(site, "s", "two") // the record that is missing would refuse it, and the older one would only keep it
	site.Await("s", "the saga is complete", is(events.Completed))
	mu.Lock()
	defer mu.Unlock()
	if len(stale) > 0 {
		t.Errorf("%d stale answers were never given", len(stale))
	}
}

package participant_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/guard"
	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/probe"
	"github.com/sagajet/sagajet/participant"
)

var crashSteps = flag.Int("steps", 240, "how many steps race on each store while instances are killed")

// TestMain turns the test binary into an instance of the service, when a test starts it as one.
func TestMain(m *testing.M) {
	if len(os.Args) == 7 && os.Args[1] == "instance" {
		if err := runInstance(os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6] == "true"); err != nil {
			log.Fatal(err)
		}
		return
	}
	os.Exit(m.Run())
}

// runInstance serves debit in the store's transactions, and charge at a provider, until its stdin ends.
func runInstance(natsURL, kind, database, provider string, dropTombstones bool) error {
	conn, err := nats.Connect(natsURL)
	if err != nil {
		return err
	}
	js, jsErr := jetstream.New(conn)
	b, err := dialBackend(kind, database)
	if err = errors.Join(jsErr, err); err != nil {
		return err
	}
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 64
	ask := func(ctx context.Context, verb string, info participant.Info) (int, error) {
		return post(ctx, provider+"/"+verb+"?"+url.Values{"saga": {info.SagaID}, "key": {info.Key}}.Encode())
	}
	actions := []participant.Handler{debit{
		Name: "charge", UndoName: "give_back",
		Do: func(ctx context.Context, c call) (receipt, error) {
			_, err := ask(ctx, "charge", c.Info)
			return receipt{c.Key}, err
		},
		Undo: func(ctx context.Context, c undoCall) (bool, error) {
			status, err := ask(ctx, "refund", c.Info)
			return status == http.StatusOK, err
		},
	}}
	if kind != kv {
		actions = append(actions, b.txAction(books(1), books(-1)))
	}
	p, err := participant.New(js, participant.Config{Service: service, Store: b.store, Concurrency: 64, Logger: quiet}, actions...)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(guard.WithTuning(context.Background(), func(c *guard.Config) {
		if c.ClaimTTL = time.Second; dropTombstones {
			c.Wrap = guard.DropTombstones
		}
	}))
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return p.Run(ctx)
}

type instance struct {
	*exec.Cmd
	stdin io.Closer
}

func startInstance(t testing.TB, args ...string) instance {
	cmd := exec.Command(os.Args[0], append([]string{"instance"}, args...)...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	i := instance{cmd, stdin}
	t.Cleanup(i.kill)
	return i
}

func (i instance) kill() {
	_ = i.Process.Kill() // it may have ended
	_ = i.Wait()
}

func (i instance) drain() error { return errors.Join(i.stdin.Close(), i.Wait()) }

// effects counts what really happened to one step.
type effects struct{ applied, undone int }

// provider repeats its answer to a key, and has no other protection.
type provider struct {
	mu      sync.Mutex
	answers map[string]int
	steps   map[string]effects
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	saga, key := r.FormValue("saga"), r.FormValue("key")
	if e := p.steps[saga]; p.answers[key] == 0 {
		switch p.answers[key] = http.StatusOK; {
		case r.URL.Path == "/charge":
			e.applied++
		case e.applied > 0:
			e.undone++
		default:
			p.answers[key] = http.StatusNotFound
		}
		p.steps[saga] = e
	}
	w.WriteHeader(p.answers[key])
}

// insist sends a message again and again, as a coordinator does, until its call has a final answer.
func (r *rig) insist(req *guard.Request) events.Result {
	for deadline := time.Now().Add(natstest.Patience); time.Now().Before(deadline); {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		answer, err := r.wire.Await(ctx, req.Command.Saga, 0, func(got *events.Result) bool {
			return probe.Answering(req)(got) && got.Outcome != events.Retry && got.Outcome != events.Pending
		})
		if cancel(); err == nil {
			return answer.Result
		}
		_ = r.wire.Send(r.Context(), req) // the next round makes up for it
	}
	r.Errorf("saga %s: no final answer to its %s", req.Command.Saga, req.Phase)
	return events.Result{}
}

// storm is many steps whose messages race, while instances are killed.
type storm struct {
	*rig
	kind string
	// findings are the last answers to the compensations. Every third step has none.
	findings []events.Finding
}

func (s *storm) stepAt(i int) probe.Step {
	step := s.step(strconv.Itoa(i))
	if s.kind == kv || i%4 == 0 {
		step.Action, step.UndoAction = "charge", "give_back"
	}
	return step
}

func (s *storm) race(i int) {
	step, random := s.stepAt(i), rand.New(rand.NewPCG(uint64(i), 0))
	messages := []*guard.Request{step.Command(), step.Command(), step.Command(probe.Attempt(2))}
	if i%3 != 0 {
		messages = append(messages, step.Compensation(1), step.Compensation(1))
	}
	for _, at := range random.Perm(len(messages)) {
		_ = s.wire.Send(s.Context(), messages[at]) // insist makes up for it
	}
	if s.insist(step.Command()); i%3 != 0 {
		s.findings[i] = s.insist(step.Compensation(1)).Finding
	}
}

// runStorm returns what the audit finds.
func runStorm(t *testing.T, kind string, steps int, dropTombstones bool) (violations []string) {
	const workers, stepsPerKill = 32, 500
	outside := &provider{answers: map[string]int{}, steps: map[string]effects{}}
	server := httptest.NewServer(outside)
	t.Cleanup(server.Close)
	s, database := &storm{newRig(t), kind, make([]events.Finding, steps)}, databaseURL(t, kind)
	var ledger dbtest.Ledger
	if kind != kv {
		ledger = dbtest.NewLedger(t, dbtest.Open(t, database))
	}
	start := func() instance {
		return startInstance(t, s.url, kind, database, server.URL, fmt.Sprint(dropTombstones))
	}
	instances := []instance{start(), start(), start()}

	var next, done atomic.Int64
	var racing sync.WaitGroup
	defer racing.Wait()
	for range workers {
		racing.Go(func() {
			for i := int(next.Add(1)) - 1; i < steps && !t.Failed(); i = int(next.Add(1)) - 1 {
				s.race(i)
				done.Add(1)
			}
		})
	}
	kills := max(3, steps/stepsPerKill)
	for k := range kills {
		natstest.Eventually(t, "the steps get on", func() bool { return int(done.Load()) >= (k+1)*steps/(kills+2) })
		instances[k%3].kill()
		instances[k%3] = start()
	}
	racing.Wait()

	// The recheck comes once the calls that were begun have landed or died.
	for _, i := range instances {
		if err := i.drain(); err != nil {
			t.Error(err)
		}
	}
	last := start()
	for i, finding := range s.findings {
		if finding == events.NothingFound {
			s.findings[i] = s.insist(s.stepAt(i).Compensation(2)).Finding
		}
	}
	if err := last.drain(); err != nil {
		t.Error(err)
	}
	outside.mu.Lock()
	defer outside.mu.Unlock()
	if kind != kv {
		readLedger(t, ledger, outside.steps)
	}
	return s.audit(outside.steps, kills)
}

func readLedger(t *testing.T, ledger dbtest.Ledger, into map[string]effects) {
	rows, err := ledger.DB.Query("SELECT account, COUNT(CASE WHEN amount > 0 THEN 1 END), COUNT(CASE WHEN amount < 0 THEN 1 END) FROM ledger GROUP BY account")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var saga string
		var e effects
		err = errors.Join(err, rows.Scan(&saga, &e.applied, &e.undone))
		into[saga] = e
	}
	if err = errors.Join(err, rows.Err()); err != nil {
		t.Fatal(err)
	}
}

func (s *storm) audit(happened map[string]effects, kills int) (violations []string) {
	expected := map[events.Finding]effects{"": {1, 0}, events.Undone: {1, 1}, events.NeverRan: {}, events.NothingFound: {}}
	counts := map[events.Finding]int{}
	for i, finding := range s.findings {
		if got := happened[strconv.Itoa(i)]; got != expected[finding] || (finding == "") != (i%3 == 0) {
			violations = append(violations, fmt.Sprintf("step %d was answered %q, but its effects are %+v", i, finding, got))
		}
		counts[finding]++
	}
	s.Logf("%d steps, %d kills: %d kept, %d undone, %d never ran, %d found nothing; %d violations", len(s.findings), kills,
		counts[""], counts[events.Undone], counts[events.NeverRan], counts[events.NothingFound], len(violations))
	if counts[events.Undone] == 0 || counts[events.NeverRan] == 0 {
		s.Error("the race always went the same way")
	}
	return violations
}

func TestEachEffectIsAppliedAtMostOnceAndUndoneExactlyWhenOwedThoughInstancesAreKilled(t *testing.T) {
	each(t, allKinds, func(t *testing.T, kind string) {
		for _, violation := range runStorm(t, kind, *crashSteps, false) {
			t.Error(violation)
		}
	})
}

func TestTheAuditFindsLateChargesWhenTombstonesAreDropped(t *testing.T) {
	t.Parallel()
	if len(runStorm(t, kv, 240, true)) == 0 {
		t.Error("it found nothing")
	}
}

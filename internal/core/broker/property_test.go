package broker_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
)

var seeds = flag.Uint64("seeds", 200, "how many random tables to run")

// run gives the same inputs to a table that stays in memory, and to one that is now and then stored and read back.
type run struct {
	*rand.Rand
	table, twin *broker.Table
	now         events.Millis
	log         []string
}

func eachSeed(t *testing.T, play func(*run) error) {
	for seed := range *seeds {
		r := &run{Rand: rand.New(rand.NewPCG(seed, 0)), table: broker.NewTable(), twin: broker.NewTable(), now: 1_900_000_000_000}
		if err := play(r); err != nil {
			t.Fatalf("%s\nseed %d: %v", strings.Join(r.log, "\n"), seed, err)
		}
	}
}

func (r *run) apply(in broker.Input) ([]broker.Reply, error) {
	if r.IntN(20) == 0 {
		head, pages := r.twin.Encode()
		head, err := broker.ReadHead(head.Value())
		if err == nil {
			r.twin, err = head.Table(pages)
		}
		if err != nil {
			return nil, err
		}
	}
	seq := r.table.Seq + 1
	replies, twins := r.table.Apply(&in, seq, r.now), r.twin.Apply(&in, seq, r.now)
	r.log = append(r.log, fmt.Sprint(r.now%1_000_000, in.Message, in.Limits, " -> ", replies))
	if !slices.Equal(replies, twins) || r.table.Due() != r.twin.Due() {
		return nil, fmt.Errorf("the stored table replies %v, and is due at %d instead of %d", twins, r.twin.Due(), r.table.Due())
	}
	if len(r.table.Apply(&in, seq, r.now)) > 0 {
		return nil, errors.New("an input was applied twice")
	}
	return replies, nil
}

// drawLockMessage draws among a few sagas, of which those with a dot in their names are children.
func (r *run) drawLockMessage(sagas []string, mostPermits int) *broker.Message {
	instance := sagas[r.IntN(len(sagas))]
	m := &broker.Message{Claim: broker.Claim{Saga: instance, Instance: instance, ID: 1 + r.IntN(3), Undoing: r.IntN(5) == 0}}
	m.Verb = []broker.Verb{broker.Ask, broker.Ask, broker.Ask, broker.Ask, broker.Drop, broker.Unlock, broker.Unlock, broker.Tick}[r.IntN(8)]
	for i := range instance {
		if instance[i] == '.' {
			m.Ancestors = append(m.Ancestors, instance[:i])
		}
	}
	for _, key := range r.Perm(4)[:1+r.IntN(4)/3] {
		m.Keys = append(m.Keys, broker.Key{Name: "k" + strconv.Itoa(key), Permits: 1 + r.IntN(mostPermits)})
	}
	return m
}

func (m model) after(in *broker.Message) model {
	switch known := m.find(in.Instance, in.ID) >= 0; {
	case in.Verb == broker.Ask && !known:
		return append(m, claim{Claim: in.Claim})
	case in.Verb == broker.Drop, in.Verb == broker.Unlock:
		return m.without(func(c claim) bool {
			return c.Instance == in.Instance && (c.ID == in.ID || (in.Verb == broker.Unlock && c.ID < in.ID))
		})
	}
	return m
}

// follow holds the table's replies to the model: each is allowed, and none is missing.
func (m model) follow(replies []broker.Reply) (model, error) {
	for _, reply := range replies {
		switch i := m.find(reply.Instance, reply.ID); {
		case i < 0 || (reply.Deadlock == "" && !m.mayGo(i)):
			return nil, fmt.Errorf("%v is granted out of turn", reply)
		case reply.Deadlock == "":
			m.grant(i)
		case m.doomed().find(reply.Instance, reply.ID) < 0:
			return nil, fmt.Errorf("%v is in no circle", reply)
		default:
			m = m.after(&broker.Message{Verb: broker.Drop, Claim: m[i].Claim})
		}
	}
	if i := m.firstToGo(); i >= 0 {
		return nil, fmt.Errorf("%v waits for nothing", m[i])
	}
	return m, nil
}

func TestLocksFollowTheModelAndCirclesAreReportedExactly(t *testing.T) {
	t.Parallel()
	circles := 0
	eachSeed(t, func(r *run) error {
		sagas, mostPermits := []string{"a", "b", "c", "d", "a.1", "a.2", "a.1.1", "b.1"}[:3+r.IntN(6)], 1+r.IntN(3)
		var m model
		for range 60 {
			in := r.drawLockMessage(sagas, mostPermits)
			if r.now += events.Millis(r.IntN(100)); in.Verb == broker.Tick {
				r.now = max(r.now, r.table.Due())
			}
			replies, err := r.apply(broker.Input{Message: in})
			if err == nil {
				m, err = m.after(in).follow(replies)
			}
			if err != nil {
				return err
			}
			if doomed, due := m.doomed(), r.table.Due(); len(doomed) > 0 && (in.Verb == broker.Tick || due == 0 || due > r.now+1000) {
				return fmt.Errorf("%v wait for ever", doomed)
			}
			if slices.ContainsFunc(replies, func(r broker.Reply) bool { return r.Deadlock != "" }) {
				circles++
			}
		}
		return nil
	})
	if circles < int(*seeds/2) {
		t.Errorf("only %d circles were drawn", circles)
	}
}

func TestTheVictimOfACircleIsGoingForwardIfAnyIs(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(r *run) error {
		size, anyForward := 2+r.IntN(4), false
		undoing := map[string]bool{}
		for id := 1; id <= 2; id++ {
			for _, i := range r.Perm(size) {
				name, key := strconv.Itoa(i), strconv.Itoa((i+id)%size)
				undoing[name] = r.IntN(3) > 0
				anyForward = anyForward || (id == 2 && !undoing[name])
				ask := broker.Claim{Saga: name, Instance: name, ID: id, Undoing: undoing[name], Keys: []broker.Key{{Name: key, Permits: 1}}}
				if _, err := r.apply(broker.Input{Message: &broker.Message{Verb: broker.Ask, Claim: ask}}); err != nil {
					return err
				}
			}
		}
		r.now = r.table.Due()
		replies, err := r.apply(broker.Input{Message: &broker.Message{Verb: broker.Tick}})
		if err == nil && (len(replies) != 1 || replies[0].Deadlock == "" || undoing[replies[0].Saga] == anyForward) {
			return errors.New("want one deadlock, of a saga that is going forward if any is")
		}
		return err
	})
}

// tickets is the books on one service's tickets, whose commands may be sent at any time between the grant and the use.
type tickets struct {
	limits       []broker.Limit
	waiting, out []broker.Claim
	unsent       map[int]bool
	sent         map[string][]events.Millis
}

func covers(l broker.Limit, c broker.Claim) bool { return l.Target == "s" || l.Target == c.Action }

func (b *tickets) grant(id int) error {
	i := slices.IndexFunc(b.waiting, func(c broker.Claim) bool { return c.ID == id })
	granted := b.waiting[i]
	b.waiting, b.out, b.unsent[id] = slices.Delete(b.waiting, i, i+1), append(b.out, granted), true
	for _, c := range b.waiting {
		if c.Action == granted.Action && ((c.Undoing && !granted.Undoing) || (c.Undoing == granted.Undoing && c.ID < id)) {
			return fmt.Errorf("ticket %d has overtaken %d", id, c.ID)
		}
	}
	for _, l := range b.limits {
		if out := slices.DeleteFunc(slices.Clone(b.out), func(c broker.Claim) bool { return !covers(l, c) }); l.Concurrency > 0 && len(out) > l.Concurrency {
			return fmt.Errorf("%s has %d tickets out", l.Target, len(out))
		}
	}
	return nil
}

func (b *tickets) send(c broker.Claim, now events.Millis) error {
	delete(b.unsent, c.ID)
	for _, l := range b.limits {
		if l.Count == 0 || !covers(l, c) {
			continue
		}
		b.sent[l.Target] = append(b.sent[l.Target], now)
		for i, since := range b.sent[l.Target] {
			if count := int64(len(b.sent[l.Target]) - i); count*l.PerMillis > int64(now-since)*l.Count+max(1000*l.Count, l.PerMillis) {
				return fmt.Errorf("%s was sent %d commands in %dms", l.Target, count, now-since)
			}
		}
	}
	return nil
}

// next draws a message. It returns none once every ticket has been asked for and dropped.
func (b *tickets) next(r *run, asked *int) (m *broker.Message, err error) {
	switch {
	case *asked < 30 && (r.IntN(2) == 0 || len(b.waiting)+len(b.out) == 0):
		*asked++
		b.waiting = append(b.waiting, broker.Claim{Instance: "i", ID: *asked, Action: []string{"s.x", "s.y"}[r.IntN(2)], Undoing: r.IntN(4) == 0})
		return &broker.Message{Verb: broker.Ask, Claim: b.waiting[len(b.waiting)-1]}, nil
	case len(b.out) > 0 && (r.table.Due() == 0 || r.IntN(2) == 0):
		i := r.IntN(len(b.out))
		m = &broker.Message{Verb: []broker.Verb{broker.Used, broker.Drop}[r.IntN(2)], Claim: b.out[i]}
		if b.unsent[m.ID] {
			err = b.send(m.Claim, r.now)
		}
		if m.Verb == broker.Drop {
			b.out = slices.Delete(b.out, i, i+1)
		}
		return m, err
	case r.table.Due() != 0:
		r.now = max(r.now, r.table.Due())
		return &broker.Message{Verb: broker.Tick}, nil
	case len(b.waiting) > 0:
		return nil, fmt.Errorf("%v wait for ever", b.waiting)
	}
	return nil, nil
}

func TestTicketsKeepTheirLimitsAndTheirOrderAndAllAreServed(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(r *run) error {
		b, asked := &tickets{unsent: map[int]bool{}, sent: map[string][]events.Millis{}}, 0
		for _, target := range []string{"s", "s.x"} {
			b.limits = append(b.limits, broker.Limit{Target: target, Count: []int64{0, 1, 7, 25}[r.IntN(4)], PerMillis: 1000 << r.IntN(3), Concurrency: r.IntN(4)})
		}
		for in := (broker.Input{Limits: &broker.Limits{Revision: 1, List: b.limits}}); in.Limits != nil || in.Message != nil; {
			replies, err := r.apply(in)
			for _, reply := range replies {
				err = errors.Join(err, b.grant(reply.ID))
			}
			if r.now += events.Millis(r.IntN(4) / 3 * r.IntN(500)); err == nil {
				in.Limits = nil
				in.Message, err = b.next(r, &asked)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func TestACircleThroughTwoQueuesIsReportedThoughNoHolderWaits(t *testing.T) {
	table := broker.NewTable()
	for i, ask := range []string{"holder x", "holder y", "a x", "b y", "a y", "b x"} {
		name, key, _ := strings.Cut(ask, " ")
		claim := broker.Claim{Saga: name, Instance: name, ID: i, Keys: []broker.Key{{Name: key, Permits: 1}}}
		table.Apply(&broker.Input{Message: &broker.Message{Verb: broker.Ask, Claim: claim}}, table.Seq+1, 1)
	}
	replies := table.Apply(&broker.Input{Message: &broker.Message{Verb: broker.Tick}}, table.Seq+1, table.Due())
	if len(replies) != 1 || replies[0].Saga != "b" || replies[0].Deadlock == "" {
		t.Errorf("got %v, want a deadlock for b", replies)
	}
}

func TestADeadlockNamesTheKeyThatIsInTheWay(t *testing.T) {
	table := broker.NewTable()
	for i, ask := range []string{"a x", "b y", "a y", "b free x"} {
		words := strings.Fields(ask)
		claim := broker.Claim{Saga: words[0], Instance: words[0], ID: i}
		for _, key := range words[1:] {
			claim.Keys = append(claim.Keys, broker.Key{Name: key, Permits: 1})
		}
		table.Apply(&broker.Input{Message: &broker.Message{Verb: broker.Ask, Claim: claim}}, table.Seq+1, 1)
	}
	replies := table.Apply(&broker.Input{Message: &broker.Message{Verb: broker.Tick}}, table.Seq+1, table.Due())
	if want := `"b" waits for "x", "a" waits for "y"`; len(replies) != 1 || !strings.HasSuffix(replies[0].Deadlock, want) {
		t.Errorf("got %v, want a deadlock that says %s", replies, want)
	}
}

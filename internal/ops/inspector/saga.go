package inspector

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/ops/report"
	"github.com/sagajet/sagajet/replay"
)

// The most that a page shows of a large saga. It says what it leaves out.
const mostEntries, mostSteps, mostOwed = 300, 100, 12

type sagaPage struct {
	// Saga is the present state or, if Past is set, that after entry At of Total.
	*client.Saga
	At, Total int
	Past      bool
	// NoHistory says why there is no timeline.
	NoHistory string
	Entries   []replay.Entry
	Current   replay.Entry
	Began     time.Time

	Graph     *node
	Waterfall *waterfall
	Payloads  []client.Step
	Debts     []debt
	Buttons   []button
	Advice    []report.Advice
	API       string
}

type debt struct {
	Step   *client.Step
	Settle *button
}

func (in *inspector) saga(r *http.Request, f *frame) error {
	s, large, err := in.outline(r.Context(), r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	if err := in.Client.Explain(r.Context(), s); err != nil {
		return err
	}
	p := &sagaPage{Saga: s, API: "v1/sagas/" + url.PathEscape(s.ID)}
	at, _ := strconv.Atoi(r.URL.Query().Get("at")) // anything else means the present
	if large {
		err = errLarge
	} else {
		err = p.addHistory(r.Context(), in, at)
	}
	if large || errors.Is(err, replay.ErrTrimmed) || errors.Is(err, replay.ErrDamaged) || errors.Is(err, record.ErrDamaged) {
		p.NoHistory, p.Graph = err.Error(), flatGraph(s)
	} else if err != nil {
		return err
	}
	acts := !p.Past && !f.ReadOnly
	for _, name := range p.Owed[:min(len(p.Owed), mostOwed)] {
		if d := (debt{Step: p.Step(name)}); d.Step != nil {
			if acts && !d.Step.Blocked {
				d.Settle = settleButton(s, name)
			}
			p.Debts = append(p.Debts, d)
		}
	}
	if acts {
		p.Buttons = sagaButtons(s)
	}
	if !p.Past {
		p.Advice = report.Next(s, in.Namespace)
	}
	p.Payloads = p.Steps[:min(len(p.Steps), mostSteps)]
	f.Title, f.Page = s.ID, p
	return nil
}

var errLarge = errors.New("this saga holds too much data to be replayed for a page: `coordinator replay` shows its timeline")

// outline reads a saga in bounded memory, since the inspector shares a process with a coordinator.
func (in *inspector) outline(ctx context.Context, id string) (s *client.Saga, large bool, err error) {
	if in.Journal == nil || events.CheckID(id) != nil {
		s, err = in.Client.Get(ctx, id)
		return s, false, err
	}
	journal, err := in.Journal(ctx)
	if err != nil {
		return nil, false, err
	}
	return journal.Outline(ctx, id)
}

func (p *sagaPage) addHistory(ctx context.Context, in *inspector, at int) error {
	if in.Journal == nil {
		p.NoHistory, p.Graph = "this inspector was given no journal", flatGraph(p.Saga)
		return nil
	}
	journal, err := in.Journal(ctx)
	if err != nil {
		return err
	}
	h, err := journal.Inputs(ctx, p.ID)
	if err != nil {
		return err
	}
	whole, err := h.Replay()
	if err != nil {
		return err
	}
	p.At, p.Total, p.Began = whole.Total, whole.Total, whole.Entries[0].Applied
	if p.Past = at >= 1 && at < whole.Total; p.Past {
		part, err := h.ReplayUntil(at)
		if err != nil {
			return err
		}
		p.At, p.Saga = at, part.Saga
	}
	first := max(min(p.At-mostEntries/2, p.Total-mostEntries), 0)
	p.Entries, p.Current = whole.Entries[first:min(first+mostEntries, p.Total)], whole.Entries[p.At-1]
	p.Graph, p.Waterfall = graph(h.Definition(), p.Saga), newWaterfall(whole, p.At)
	return nil
}

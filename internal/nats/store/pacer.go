package store

import (
	"context"
	"sync"
	"time"

	"github.com/sagajet/sagajet/internal/core/capacity"
	"github.com/sagajet/sagajet/internal/nats/admission"
)

// Pacer keeps one engine's commands within the journal's room. It is safe for concurrent use, and never blocks.
type Pacer struct {
	store *Store

	mu    sync.Mutex
	usage capacity.Usage
	// reserved bytes are not yet stored. stored bytes may be missing from the last measurement.
	reserved, stored int64
	measured         time.Time
	measuring        bool
}

// NewPacer measures the journal for the first time.
func (s *Store) NewPacer(ctx context.Context) (*Pacer, error) {
	info, err := s.JournalInfo(ctx)
	if err != nil {
		return nil, err
	}
	return &Pacer{store: s, usage: admission.UsageOf(info), measured: time.Now()}, nil
}

// Reserve takes room for a command, or reports that there is none now.
func (p *Pacer) Reserve(bytes int) bool {
	const measureEvery = 100 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.measuring && time.Since(p.measured) > measureEvery {
		p.measuring = true
		go p.measure(p.stored)
	}
	expected := p.usage
	expected.Bytes += p.reserved + p.stored
	if !expected.TakesCommand(bytes) {
		return false
	}
	p.reserved += int64(bytes)
	return true
}

// Written says that the write of a command is over. One that failed counts as stored, since it may be.
func (p *Pacer) Written(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved, p.stored = max(p.reserved-int64(bytes), 0), p.stored+int64(bytes)
}

func (p *Pacer) measure(storedBefore int64) {
	info, err := p.store.JournalInfo(context.Background())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.measuring, p.measured = false, time.Now()
	if err == nil { // else the old measurement serves, and the writes report the outage
		p.usage, p.stored = admission.UsageOf(info), p.stored-storedBefore
	}
}

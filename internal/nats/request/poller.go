package request

import "time"

// pollsPerSecond bounds the reads of all who wait on one sender, which would otherwise slow down what they wait for.
const pollsPerSecond = 200

// Poller tells one who waits for a notice when to read the record, in case the notice was lost.
type Poller struct {
	sender     *Sender
	last       time.Time
	reconnects uint64
}

// Poller counts its caller among those who wait, until Close.
func (s *Sender) Poller() Poller {
	s.waiting.Add(1)
	return Poller{s, time.Now(), s.store.JS.Conn().Stats().Reconnects}
}

// Due reports whether to read now. After a reconnection, which loses notices, it always is.
func (p *Poller) Due() bool {
	waiting, reconnects := p.sender.waiting.Load(), p.sender.store.JS.Conn().Stats().Reconnects
	if waiting > pollsPerSecond && reconnects == p.reconnects && time.Since(p.last) < time.Duration(waiting)*time.Second/pollsPerSecond {
		return false
	}
	p.last, p.reconnects = time.Now(), reconnects
	return true
}

// Close ends the wait.
func (p *Poller) Close() { p.sender.waiting.Add(-1) }

package worker

import (
	"sync"
	"sync/atomic"
	"time"
)

// held is the set of messages that the server must not give to anyone else yet.
type held struct {
	ackWait atomic.Int64

	mu  sync.Mutex
	all []*delivery
}

func (h *held) add(d *delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	d.index = len(h.all)
	h.all = append(h.all, d)
}

// finish lets go of a message, with an ack or a nak.
func (h *held) finish(d *delivery, verdict []byte) {
	// Under the lock, so that no keep-alive follows the verdict and a drain ends only once it is sent.
	h.mu.Lock()
	defer h.mu.Unlock()
	_ = d.msg.Respond(verdict) // if it is lost, the message comes again
	last := len(h.all) - 1
	h.all[d.index] = h.all[last]
	h.all[d.index].index = d.index
	h.all[last] = nil
	h.all = h.all[:last]
}

// keepAlive tells the server about slow messages, until ended is closed. Quick ones cost it nothing.
func (h *held) keepAlive(ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(min(time.Duration(h.ackWait.Load())/5, 2*time.Second)):
		}
		h.mu.Lock()
		for _, d := range h.all {
			if d.old {
				_ = d.msg.Respond(inProgress)
			}
			d.old = true
		}
		h.mu.Unlock()
	}
}

// wait reports whether all messages were finished in time.
func (h *held) wait(patience time.Duration) bool {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		h.mu.Lock()
		left := len(h.all)
		h.mu.Unlock()
		if left == 0 || time.Now().After(deadline) {
			return left == 0
		}
	}
}

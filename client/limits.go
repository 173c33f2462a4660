package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
)

// Limit holds back commands, over all sagas and coordinators.
type Limit struct {
	// Target is a service, or "service.action".
	Target string `json:"target"`
	// Rate is written like "25/s", "100/m" or "5/10s". Empty means any.
	Rate string `json:"rate,omitempty"`
	// Concurrency is the most commands in flight. Zero means any.
	Concurrency int `json:"concurrency,omitempty"`
}

// LimitUse is a limit, with the commands that it has let through and those that wait for it.
type LimitUse struct {
	Limit
	InFlight int `json:"in_flight"`
	Waiting  int `json:"waiting"`
}

// SetLimit replaces a target's limit. One with no Rate and no Concurrency is removed. It reports whether that was a change.
func (c *Client) SetLimit(ctx context.Context, limit Limit) (changed bool, err error) {
	stored, err := limit.parse()
	if err != nil {
		return false, invalid(err)
	}
	if err := c.requireUpgrade(ctx, "a limit"); err != nil {
		return false, err
	}
	conn, err := c.open(ctx)
	if err != nil {
		return false, err
	}
	return conn.SetLimit(ctx, stored)
}

func (l Limit) parse() (broker.Limit, error) {
	limit := broker.Limit{Target: l.Target, Concurrency: l.Concurrency}
	service, action, hasAction := strings.Cut(l.Target, ".")
	err := events.CheckName("the service", service)
	if hasAction {
		err = cmp.Or(err, events.CheckName("the action", action))
	}
	if err == nil && l.Concurrency < 0 {
		err = fmt.Errorf("the concurrency is %d, and must be at least 1", l.Concurrency)
	}
	if err == nil && l.Rate != "" {
		limit.Count, limit.PerMillis, err = broker.ParseRate(l.Rate)
	}
	return limit, err
}

// Limits returns the limits, by target.
func (c *Client) Limits(ctx context.Context) ([]LimitUse, error) {
	conn, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	limits, _, err := conn.Limits(ctx)
	if err != nil {
		return nil, err
	}
	table, err := conn.Table(ctx)
	if err != nil {
		return nil, err
	}
	inFlight, waiting := table.Tickets()
	list := make([]LimitUse, len(limits.List))
	for i, l := range limits.List {
		list[i] = LimitUse{Limit{l.Target, l.Rate(), l.Concurrency}, inFlight[l.Target], waiting[l.Target]}
	}
	return list, nil
}

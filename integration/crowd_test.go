package integration

import (
	"strconv"
	"testing"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

func TestMoreCallersThanAClientsWindowAllStartAndHearTheirEnd(t *testing.T) {
	t.Parallel()
	const callers = 800
	site := sagarun.New(t)
	site.Coordinate(`{name: patient, steps: [{name: go, wait: go}]}`)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		inParallel(callers, callers, func(i int) {
			s, err := site.Client.Run(site.Ctx, client.StartRequest{Name: "patient", ID: strconv.Itoa(i)})
			if err != nil || s.Status != events.Completed {
				t.Errorf("saga %d: %+v, %v", i, s, err)
			}
		})
	}()
	defer func() { <-ended }()
	stored := site.Store()
	natstest.Eventually(t, "all are running at once", func() bool {
		counts, err := stored.Attention(site.Ctx)
		return err == nil && counts.Running == callers
	})
	inParallel(callers, 32, func(i int) { signal(site, strconv.Itoa(i), "go") })
}

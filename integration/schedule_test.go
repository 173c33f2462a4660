package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

// ticksOf returns the times in the default ids of a definition's sagas, in order.
func ticksOf(site *sagarun.Site, name string) (ticks []time.Time) {
	page, err := site.Client.List(site.Ctx, client.ListRequest{Filter: client.Filter{Name: name}})
	must(site.T, err)
	for _, s := range page.Sagas {
		tick, err := time.Parse("20060102T150405Z", strings.TrimPrefix(s.ID, name+"-"))
		must(site.T, err)
		ticks = append(ticks, tick)
	}
	slices.SortFunc(ticks, time.Time.Compare)
	return ticks
}

func awaitTickAfter(site *sagarun.Site, name string, after time.Time) (ticks []time.Time) {
	natstest.Eventually(site.T, name+" has ticked", func() bool {
		ticks = ticksOf(site, name)
		return len(ticks) > 0 && ticks[len(ticks)-1].After(after)
	})
	return ticks
}

func TestMissedTicksAreMadeUpAsTheScheduleSays(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	const definitions = `
		{name: latest, on: [{cron: "@every 1s", start: true}], steps: [{name: at, set: "${input.time}"}]}
		---
		{name: all, on: [{cron: "* * * * * *", missed: all, start: true}], steps: [{name: at, set: 1}]}
		---
		{name: none, on: [{cron: "@every 1s", missed: none, start: true}], steps: [{name: at, set: 1}]}`
	stop := site.Coordinate(definitions)
	first := awaitTickAfter(site, "latest", time.Time{})[0]
	if s := site.Await("latest-"+first.Format("20060102T150405Z"), "it has ended", func(s *client.Saga) bool { return s.Status.Ended() }); string(s.Output) != `"`+first.Format(time.RFC3339)+`"` {
		t.Errorf("the tick of %s has the input %s", first, s.Input)
	}
	stop()
	down := time.Now()
	time.Sleep(3100 * time.Millisecond) // the downtime
	up := time.Now()
	site.Coordinate(definitions)
	ready := time.Now()
	for name, madeUp := range map[string][2]int{"none": {0, 0}, "latest": {0, 1}, "all": {3, 60}} {
		ticks := slices.DeleteFunc(awaitTickAfter(site, name, ready.Add(time.Second)), func(tick time.Time) bool { return tick.Before(down) || tick.After(up) })
		if name == "latest" && ready.Unix() == up.Unix() {
			madeUp[0] = 1 // otherwise the latest may have come while the coordinator was starting
		}
		if len(ticks) < madeUp[0] || len(ticks) > madeUp[1] {
			t.Errorf("%s made up %v", name, ticks)
		}
	}
}

func TestAScheduleThatComesBackHasMissedNothingAndATickThatCannotStartIsParked(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	const ticking = `{name: s, on: [{cron: "@every 1s", missed: all, start: true}], steps: [{name: at, set: 1}]}`
	site.Coordinate(ticking)
	awaitTickAfter(site, "s", time.Time{})
	defineAgain(site, `{name: s, on: [{cron: "* * * * * *", id: "${event.data.nope}", start: true}], steps: [{name: at, set: 1}]}`)
	removed := time.Now()
	var parked []client.ParkedEvent
	natstest.Eventually(t, "two ticks are parked", func() bool {
		parked, _ = site.Client.Parked(site.Ctx)
		return len(parked) >= 2
	})
	if !strings.Contains(parked[0].Reason, "nope") {
		t.Errorf("parked: %+v", parked[0])
	}
	back := time.Now()
	defineAgain(site, ticking)
	for _, tick := range awaitTickAfter(site, "s", time.Now()) {
		if tick.After(removed) && tick.Before(back) {
			t.Errorf("it ticked at %s, while it was not defined", tick)
		}
	}
}

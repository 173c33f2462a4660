package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/core/retention"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

func TestFieldsOfALaterBuildSurviveInTheKeysThatCoordinatorsShare(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	makeShop(site, jetstream.StreamConfig{})
	config := coordinator.Config{Partitions: 1, Retention: time.Second, Definitions: sagarun.Parse(t, triggered("type: placed"))}
	site.CoordinateWith(config)()
	s := site.Store()
	withLater := func(key string) string {
		entry, err := s.Meta.Get(site.Ctx, key)
		must(t, err)
		return `{"later":1,` + string(entry.Value[1:])
	}
	keys := []struct {
		bucket     *jet.Bucket
		key, value string
		revision   uint64
	}{
		{bucket: s.State, key: record.PositionsKey, value: `{"format":1,"later":1,"partitions":[{"seq":0,"time":0,"later":2}]}`},
		{bucket: s.State, key: retention.FloorKey, value: `{"format":1,"later":1,"revision":1}`},
		{bucket: s.Meta, key: "limits", value: `{"format":1,"later":1,"revision":1,"limits":[{"target":"b","concurrency":1,"later":2}]}`},
		{bucket: s.Meta, key: "current.order", value: withLater("current.order")},
		{bucket: s.Meta, key: "triggers.order", value: withLater("triggers.order")},
	}
	for i, k := range keys {
		revision, err := k.bucket.Put(site.Ctx, k.key, []byte(k.value))
		must(t, err)
		keys[i].revision = revision
	}
	site.CoordinateWith(config)
	_, err := site.Client.SetLimit(site.Ctx, client.Limit{Target: "a", Concurrency: 1})
	must(t, err, site.Run("order", "s", nil).Err(), redefine(site, triggered("type: paid")))
	for _, k := range keys {
		var now jet.Entry
		natstest.Eventually(t, k.key+" is rewritten", func() bool {
			now, err = k.bucket.Get(site.Ctx, k.key)
			return err == nil && now.Revision > k.revision
		})
		if strings.Count(string(now.Value), "later") != strings.Count(k.value, "later") {
			t.Errorf("%s has become %s", k.value, now.Value)
		}
	}
}

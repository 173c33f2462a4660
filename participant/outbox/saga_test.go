package outbox_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/dbtest"
	"github.com/sagajet/sagajet/internal/natstest"
	"github.com/sagajet/sagajet/internal/sagarun"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/outbox"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

func TestAHandlersTransactionStartsASagaAndAStartThatCannotRunIsParked(t *testing.T) {
	t.Parallel()
	site := sagarun.New(t)
	site.Coordinate("name: order\nsteps: [{name: place, do: shop.place}]\n---\nname: ship\nsteps: [{name: nap, sleep: 1ms}]")
	store, err := sqlguard.New(dbtest.Open(t, dbtest.URL(t, dbtest.SQLite)), sqlguard.Config{CreateSchema: true})
	must(t, err)
	box, err := outbox.New(store, quiet)
	must(t, err)
	natstest.Run(t, func(ctx context.Context) error { return box.Relay(ctx, site.JS) })
	site.ServeWith(t.Context(), participant.Config{Service: "shop", Store: store}, sqlguard.TxAction[string, any]{
		Name: "place", Do: func(ctx context.Context, tx *sql.Tx, call participant.Call[string]) (any, error) {
			err := box.Start(ctx, tx, outbox.StartRequest{Name: call.Input, ID: call.SagaID + "-next"})
			if call.SagaID == "declined" {
				return nil, participant.Decline("sold_out", "")
			}
			return nil, err
		},
	})
	site.Run("order", "declined", "ship")
	site.Run("order", "misspelt", "shpi")
	site.Run("order", "placed", "ship")
	site.Await("placed-next", "it completes", func(s *client.Saga) bool { return s.Status == events.Completed })
	natstest.Eventually(t, "the unknown saga's start is parked", func() bool {
		parked, err := site.Client.Parked(site.Ctx)
		return err == nil && len(parked) == 1
	})
	if s, err := site.Client.Get(site.Ctx, "declined-next"); err == nil {
		t.Errorf("a start that was rolled back ran: %+v", s)
	}
}

package pgxguard_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/pgxguard"
)

func ExampleTxAction() {
	// A service gives this to participant.New, with the result of pgxguard.New as its Store.
	reserve := pgxguard.TxAction[int, int]{
		Name: "reserve",
		Do: func(ctx context.Context, tx pgx.Tx, call participant.Call[int]) (left int, err error) {
			err = tx.QueryRow(ctx, "UPDATE stock SET units = units - $1 RETURNING units", call.Input).Scan(&left)
			return left, err
		},
	}
	fmt.Println(reserve.Describe().Name, reserve.Describe().In)
	// Output: reserve int
}

func ExampleSchema() {
	for line := range strings.Lines(pgxguard.Schema()) {
		if table, ok := strings.CutPrefix(line, "CREATE TABLE IF NOT EXISTS "); ok {
			fmt.Println(strings.Fields(table)[0])
		}
	}
	// Output:
	// sagajet_guard
	// sagajet_outbox
	// sagajet_schema
}

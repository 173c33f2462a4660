package sqlguard_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
	"github.com/sagajet/sagajet/participant/sqlguard"
)

func Example() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	if _, err := db.Exec("CREATE TABLE stock AS SELECT 10 AS units"); err != nil {
		log.Fatal(err)
	}
	store, err := sqlguard.New(db, sqlguard.Config{CreateSchema: true})
	if err != nil {
		log.Fatal(err)
	}
	reserve := sqlguard.TxAction[int, int]{
		Name: "reserve", UndoName: "release",
		Do: func(ctx context.Context, tx *sql.Tx, call participant.Call[int]) (left int, err error) {
			err = tx.QueryRowContext(ctx, "UPDATE stock SET units = units - ? RETURNING units", call.Input).Scan(&left)
			if err == nil && left < 0 {
				return 0, participant.Decline("sold_out", "not enough in stock") // this rolls the update back
			}
			return left, err
		},
		Undo: func(ctx context.Context, tx *sql.Tx, call participant.UndoCall[int, int]) (bool, error) {
			_, err := tx.ExecContext(ctx, "UPDATE stock SET units = units + ?", call.Input)
			return true, err
		},
	}
	// A service gives the same to participant.New, and calls Run.
	stock, err := handlertest.New(participant.Config{Service: "stock", Store: store}, reserve)
	if err != nil {
		log.Fatal(err)
	}
	ctx, three := context.Background(), stock.Step("reserve", 3)
	fmt.Println(stock.Step("reserve", 50).Do(ctx))
	fmt.Println(string(three.Do(ctx).Output), string(three.Do(ctx).Output), three.Undo(ctx))
	fmt.Println(string(stock.Step("reserve", 1).Do(ctx).Output))
	// Output:
	// declined sold_out
	// 7 7 succeeded undone
	// 9
}

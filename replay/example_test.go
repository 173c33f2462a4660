package replay_test

import (
	"fmt"
	"log"

	"github.com/sagajet/sagajet/replay"
)

// An incident, saved with `coordinator export`, becomes a test that needs no server.
func ExampleLoadFile() {
	history, err := replay.LoadFile("testdata/late-charge.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	timeline, err := history.Replay()
	if err != nil {
		log.Fatal(err)
	}
	saga := timeline.Saga
	fmt.Println(saga.ID, "is", saga.Status, "after", saga.Error)
	fmt.Println("the charge landed late:", saga.Step("charge").Late, "owed:", saga.Owed)
	fmt.Println("difference:", history.Verify())
	// Output:
	// order-4711 is compensated after step charge: timeout: no answer within 3s
	// the charge landed late: true owed: []
	// difference: <nil>
}

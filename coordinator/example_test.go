package coordinator_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/coordinator"
	"github.com/sagajet/sagajet/saga"
)

func Example() {
	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	c, err := coordinator.New(server.JetStream(), coordinator.Config{
		Definitions: []saga.Definition{{Name: "remind", Steps: []saga.Step{{Name: "later", Sleep: time.Hour}}}},
	})
	if err != nil {
		log.Panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		<-c.Ready()
		fmt.Println("serving:", c.Serving())
		stop()
	}()
	fmt.Println("stopped with:", c.Run(ctx))
	// Output:
	// serving: true
	// stopped with: <nil>
}

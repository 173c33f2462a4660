package httpapi_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/httpapi"
)

func ExampleListen() {
	nats, err := embedded.Start(embedded.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer nats.Close()
	server, err := httpapi.Listen(nats.JetStream(), "127.0.0.1:0", httpapi.Config{})
	if err != nil {
		log.Panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- server.Run(ctx) }()

	response, err := http.Get(server.URL() + "/v1/version") // the inspector is at server.URL() itself
	if err != nil {
		log.Panic(err)
	}
	response.Body.Close()
	stop()
	fmt.Println(response.Status, <-stopped)
	// Output: 200 OK <nil>
}

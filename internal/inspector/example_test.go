package inspector_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/sagajet/sagajet/bus/embedded"
	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/internal/inspector"
)

// Most programs get the inspector from httpapi.Listen, which adds the API and the checks on who may ask.
func ExampleNew() {
	server, err := embedded.Start(embedded.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	sagas, err := client.New(server.JetStream(), client.Config{})
	if err != nil {
		log.Panic(err)
	}
	handler := inspector.New(inspector.Config{Client: sagas, ReadOnly: func(*http.Request) bool { return true }})

	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/static/inspector.css", nil))
	fmt.Println(answer.Code, answer.Header().Get("Content-Type"))
	// Output: 200 text/css; charset=utf-8
}

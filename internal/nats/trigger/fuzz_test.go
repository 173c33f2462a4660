package trigger_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/nats/trigger"
	"github.com/sagajet/sagajet/saga"
)

// FuzzOtherServicesEvents reads a message in either mode, and holds what it asks for to the limits.
func FuzzOtherServicesEvents(f *testing.F) {
	definitions, err := saga.Parse("fuzzed.yaml", []byte(`
name: fuzzed
on:
  - {subject: a, id: "order-${event.data.order}", start: true}
  - {subject: b, id: "${event.id}", when: "${event.data.total > 1.5}", with: "${event}", signal: "${event.type}"}
  - {subject: c, type: placed, id: "${event.subject}", cancel: true}
steps: [{name: wait, wait: placed}]
`))
	if err != nil {
		f.Fatal(err)
	}
	p, err := plan.Compile(definitions[0])
	if err != nil {
		f.Fatal(err)
	}
	const envelope = `{"specversion":"1.0","id":"1","source":"/shop","type":"placed","subject":"s","time":"2030-01-01T00:00:00Z","count":3,`
	f.Add("", []byte(envelope+`"data":{"order":9007199254740993,"total":19.90}}`))
	f.Add("Content-Type:application/cloudevents+json", []byte(envelope+`"datacontenttype":"text/plain","data_base64":"aGk="}`))
	f.Add("", []byte(`{"specversion":"0.3","id":"1","source":"s","type":"placed","schemaurl":"a:b","datacontentencoding":"base64","data":"e30="}`))
	f.Add("ce-specversion:1.0\nce-id:1\nCe-Source:%2Fshop\nce-type:placed\nce-subject:s\nContent-Type:application/json", []byte(`{"order":7,"total":2}`))
	f.Fuzz(func(t *testing.T, headers string, body []byte) {
		header := nats.Header{}
		for line := range strings.SplitSeq(headers, "\n") {
			name, value, _ := strings.Cut(line, ":")
			header.Add(name, value)
		}
		for _, on := range p.Triggers {
			if r, err := trigger.Convert(p.Name, on, header, body); err == nil && r != nil && (r.Saga() == "" || r.Check() != nil) {
				t.Fatalf("it asks for %+v", r)
			}
		}
	})
}

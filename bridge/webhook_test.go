package bridge_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/nats/cloudevent"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

const hooks = `
- {service: stripe, webhook: {subject: hooks.a, verify: stripe, secret: [whsec_old, whsec_new], id: "${body.id}", type: "${body.type}"}}
- {service: standard, webhook: {subject: hooks.a, verify: standard, secret: whsec_a2V5}}
- {service: adyen, webhook: {subject: hooks.a, verify: adyen, secret: "6b6579", id: "${size(body)}", type: adyen}}
- service: hub
  webhook: {subject: hooks.a, verify: {header: X-Hub-Signature-256, prefix: sha256=}, secret: key, id: "${body.id}", type: "${headers['x-event']}"}
- {service: nowhere, webhook: {subject: unstored, verify: stripe, secret: whsec_new}}
`

func mac(key, text string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func stripeSigned(secret string, age time.Duration, body string) []string {
	at := time.Now().Add(-age).Unix()
	return []string{"Stripe-Signature", fmt.Sprintf("t=%d,v1=00,v1=%x,v0=00", at, mac(secret, fmt.Sprint(at, ".", body)))}
}

func standardSigned(age time.Duration, body string) []string {
	at := fmt.Sprint(time.Now().Add(-age).Unix())
	return []string{"Webhook-Id", "msg_1", "Webhook-Timestamp", at, "Webhook-Signature", "v1," + base64.StdEncoding.EncodeToString(mac("key", "msg_1."+at+"."+body))}
}

func adyenItem(reference, more string) string {
	return fmt.Sprintf(`{"notificationItems":[{"NotificationRequestItem":{"pspReference":"79","merchantAccountCode":"Shop","merchantReference":%q,%s`+
		`"amount":{"value":1130,"currency":"EUR"},"eventCode":"AUTHORISATION","success":"true","additionalData":{"hmacSignature":%q}}}]}`,
		reference, more, base64.StdEncoding.EncodeToString(mac("key", "79::Shop:order-7:1130:EUR:AUTHORISATION:true")))
}

func TestOnlyASignedWebhookIsStoredAndOnlyThenAnswered200(t *testing.T) {
	t.Parallel()
	ctx, js := natstest.Context(t), natstest.Server(t).JetStream()
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "HOOKS", Subjects: []string{"hooks.*"}}))
	services := must(bridge.Parse("hooks.yaml", []byte(hooks)))
	for i := range services {
		services[i].Logger = slog.New(slog.DiscardHandler)
	}
	handler := must(bridge.Webhooks(js, services...))

	const paid, other = `{"id": "evt_1", "type": "paid", "amount": 19.90}`, `{"id": 2}`
	large, deep := `"`+strings.Repeat("x", events.MaxPayloadBytes)+`"`, strings.Repeat("[", 65)+strings.Repeat("]", 65)
	for i, c := range []struct {
		service, body string
		header        []string
		status        int
		// stored is the id and the type of the new event, if there is one.
		stored string
	}{
		{"stripe", paid, nil, 401, ""},
		{"stripe", paid, stripeSigned("whsec_wrong", 0, paid), 401, ""},
		{"stripe", paid + " ", stripeSigned("whsec_new", 0, paid), 401, ""},
		{"stripe", paid, stripeSigned("whsec_old", 6*time.Minute, paid), 401, ""},
		{"stripe", paid, stripeSigned("whsec_new", -time.Hour, paid), 401, ""},
		{"stripe", "a=b", stripeSigned("whsec_new", 0, "a=b"), 400, ""},
		{"stripe", "", stripeSigned("whsec_new", 0, ""), 400, ""},
		{"stripe", deep, stripeSigned("whsec_new", 0, deep), 400, ""},
		{"stripe", large, stripeSigned("whsec_new", 0, large), 413, ""},
		{"stripe", paid, stripeSigned("whsec_new", time.Minute, paid), 200, "evt_1 paid"},
		{"stripe", paid, stripeSigned("whsec_old", 0, paid), 200, ""},
		{"stripe", "{}", stripeSigned("whsec_new", 0, "{}"), 200, fmt.Sprintf("%x stripe.webhook", sha256.Sum256([]byte("{}")))},
		{"standard", paid, nil, 401, ""},
		{"standard", paid, standardSigned(0, other), 401, ""},
		{"standard", paid, standardSigned(6*time.Minute, paid), 401, ""},
		{"standard", paid, standardSigned(0, paid), 200, "msg_1 standard.webhook"},
		{"hub", other, []string{"X-Hub-Signature-256", hex.EncodeToString(mac("key", other))}, 401, ""},
		{"hub", other, []string{"X-Hub-Signature-256", "sha256=" + hex.EncodeToString(mac("key", other)), "X-Event", "push"}, 200, "2 push"},
		{"adyen", `{"notificationItems": []}`, nil, 401, ""},
		{"adyen", adyenItem("order-8", ""), nil, 401, ""},
		{"adyen", adyenItem("order-8", `"MERCHANTREFERENCE":"order-7",`), nil, 401, ""},
		{"adyen", adyenItem("order-7", ""), nil, 200, "1 adyen"},
		{"adyen", paid, []string{"HmacSignature", base64.StdEncoding.EncodeToString(mac("key", paid))}, 200, "3 adyen"},
		{"nowhere", paid, stripeSigned("whsec_new", 0, paid), 503, ""},
		{"unknown", paid, nil, 404, ""},
	} {
		before := must(stream.Info(ctx)).State.LastSeq
		// The length is hidden, as it is in a chunked request.
		request, answer := httptest.NewRequest(http.MethodPost, "/v1/webhooks/"+c.service, io.MultiReader(strings.NewReader(c.body))), httptest.NewRecorder()
		for i := 0; i < len(c.header); i += 2 {
			request.Header.Set(c.header[i], c.header[i+1])
		}
		handler.ServeHTTP(answer, request)
		stored := ""
		if message, err := stream.GetMsg(ctx, before+1); err == nil {
			e := must(cloudevent.Read(message.Header, message.Data))
			if stored = e.Text("id") + " " + e.Text("type"); string(e.Data) != c.body {
				t.Errorf("case %d stored %s", i, e.Data)
			}
		}
		if answer.Code != c.status || stored != c.stored {
			t.Errorf("case %d got %d %s and stored %q, want %d and %q", i, answer.Code, answer.Body, stored, c.status, c.stored)
		}
	}
}

package inspector_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/httpapi"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

var screenshots = flag.String("screenshots", "", "a directory to save pictures in; its inspector.png is the one in docs/")

const shop = `
name: checkout
steps:
  - {name: reserve, do: stock.reserve, compensate: stock.release}
  - {name: approval, when: "${input.total > 1000}", wait: approved}
  - name: pay
    do: payments.charge
    with: {order: "${saga.id}", amount: "${input.total}"}
    timeout: 400ms
    retry: {attempts: 3, delay: 100ms}
    compensate: {do: payments.refund, retry: {attempts: 3, delay: 150ms}}
  - name: extras
    parallel:
      - {name: points, do: loyalty.award, compensate: loyalty.revoke}
      - {name: invoice, do: billing.issue, compensate: billing.void}
  - {name: ship, do: courier.dispatch, pivot: true}
  - {name: notify, do: mail.confirm, retry: {attempts: 2, delay: 20ms}}
---
name: restock
steps:
  - {name: order, for_each: "${input.items}", concurrency: 2, do: stock.order, compensate: stock.revoke}
  - name: paperwork
    steps: [{name: cool_off, sleep: 50ms}, {name: file, do: billing.file}]
  - {name: receive, wait: delivered}
`

// shopAction answers for any service, and fails the orders whose number says so.
func shopAction() participant.Handler {
	type raw = json.RawMessage
	order := func(id string) (number int) {
		_, _ = fmt.Sscanf(id, "order-%d", &number)
		return number
	}
	return participant.Action[raw, any]{
		Name: participant.AnyAction,
		Do: func(_ context.Context, call participant.Call[raw]) (any, error) {
			time.Sleep(time.Duration(8*len(call.Action)) * time.Millisecond)
			switch n := order(call.SagaID); {
			case call.Step == "pay" && n == 4711 && call.Attempt == 1:
				return nil, errors.New("connection reset by peer")
			case call.Step == "pay" && n%17 == 0:
				return nil, participant.Decline("card_declined", "the card has no funds")
			case call.Step == "ship" && (n%7 == 0 || n%13 == 0):
				return nil, participant.Decline("no_route", "no courier serves this postcode")
			case call.Step == "notify" && n%41 == 0:
				return nil, participant.Fail("mailbox_full", "the mail server refused the message")
			}
			return map[string]string{"reference": call.Key}, nil
		},
		Undo: func(_ context.Context, call participant.UndoCall[raw, any]) (bool, error) {
			if time.Sleep(40 * time.Millisecond); call.Step == "pay" && order(call.SagaID)%7 == 0 {
				return false, participant.Unavailable(errors.New("the payment provider answered 503"), 0)
			}
			return true, nil
		},
	}
}

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("-screenshots is not set")
	}
	s := sagarun.New(t)
	s.Coordinate(shop)
	for _, service := range []string{"stock", "payments", "loyalty", "billing", "courier", "mail"} {
		s.Serve(service, shopAction())
	}
	input := func(total string) any {
		return json.RawMessage(`{"customer":9007199254740993,"items":[{"sku":"KB-204","quantity":1}],"total":` + total + `}`)
	}
	s.Run("checkout", "order-4711", input("149.90"))
	for n := 4712; n < 4800; n++ {
		s.Start("checkout", fmt.Sprint("order-", n), input(fmt.Sprint(n%10*120, ".50")))
		time.Sleep(30 * time.Millisecond)
	}
	s.Start("restock", "restock-12", map[string]any{"items": make([]int, 6)})
	s.Await("restock-12", "it waits", func(saga *client.Saga) bool { return saga.Step("receive") != nil })

	url, b := serve(s, httpapi.Config{}), newBrowser(t)
	for _, shot := range []struct {
		name, path, script string
		width, height      int64
	}{
		{"inspector", "/saga?id=order-4711", "", 1320, 960},
		{"overview", "/", "", 1320, 860},
		{"past-dark", "/saga?id=order-4711&at=7", "document.documentElement.dataset.theme = 'dark'", 1320, 1180},
		{"confirm-dark", "/?status=stuck", "(document.documentElement.dataset.theme = 'dark', byId('retry-cause-0').click())", 1320, 700},
		{"fan-out", "/saga?id=restock-12", "", 1320, 1000},
		{"phone", "/saga?id=order-4711", "", 420, 1400},
	} {
		b.do(chromedp.EmulateViewport(shot.width, shot.height), chromedp.Navigate(url+shot.path))
		b.eval(shot.script)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err = errors.Join(err, os.WriteFile(filepath.Join(*screenshots, shot.name+".png"), picture, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

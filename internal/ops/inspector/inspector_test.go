package inspector_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/httpapi"
	"github.com/sagajet/sagajet/internal/nats/store"
	"github.com/sagajet/sagajet/internal/testkit/incident"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
	"github.com/sagajet/sagajet/participant"
)

// The cases share one browser, which takes seconds to start. Each has an installation of its own.
func TestInABrowser(t *testing.T) {
	t.Parallel()
	shared := newBrowser(t)
	for name, test := range map[string]func(*browser, *incident.Site, string){
		"a compensation that ran out is finished by retry or skip":    retryOrSkipFinishesAStuckRollback,
		"a button on a stale page is refused":                         aStaleButtonIsRefused,
		"one button retries every saga of a cause, and counts follow": oneButtonRetriesACause,
		"numbers are shown and sent digit for digit":                  numbersKeepTheirDigits,
		"a charge that only the recheck finds is shown as late":       aRecheckedChargeIsLate,
		"hostile text stays text":                                     hostileTextStaysText,
		"the slider steps through the replay":                         theSliderStepsThroughTheReplay,
		"search and filters are kept in the URL":                      filtersAreKeptInTheURL,
		"races, turns, locks, children and labels are shown":          newerStepsAreShown,
		"a token's name is recorded":                                  aTokensNameIsRecorded,
	} {
		t.Run(name, func(t *testing.T) {
			s := incident.New(t)
			b := shared.in(t)
			test(b, s, serve(s.Site, httpapi.Config{}))
			b.open("about:blank")
		})
	}
}

func holdEffects(s *incident.Site, id string, want ...string) {
	s.T.Helper()
	if got := s.Effects(id); !slices.Equal(got, want) {
		s.T.Errorf("the bank did %v for %s, want %v", got, id, want)
	}
}

func retryOrSkipFinishesAStuckRollback(b *browser, s *incident.Site, site string) {
	s.Strand("retried", "skipped")
	b.open(site + "/saga?id=retried")
	b.sees("h1", "stuck")
	b.sees("#error", "the account is closed")
	b.sees("#compensation-error", "the refund desk is down")
	b.sees("#owed", "retried:hold")
	b.sees("#owed", "retried:debit")
	b.sees("[data-step=hold]", "succeeded")
	b.sees("[data-step=debit]", "compensation failed")

	s.Outage.Store(false)
	b.press("#retry", "\r")
	b.press("#back", "\r")
	holdEffects(s, "retried", "hold", "debit")
	b.confirm("#retry", "Retry?", "the desk is back")
	b.sees("h1", "compensated")
	b.await(`document.getElementById("owed")`, "null")
	b.sees("#timeline", "retry by http: the desk is back")
	holdEffects(s, "retried", "hold", "debit", "refund", "release")

	b.open(site + "/saga?id=skipped")
	b.confirm("#skip-debit", "Skip debit?", "refunded by hand")
	b.sees("h1", "compensated")
	holdEffects(s, "skipped", "hold", "debit", "release")
}

func aStaleButtonIsRefused(b *browser, s *incident.Site, site string) {
	s.Strand("t")
	b.open(site + "/saga?id=t")
	b.press("#abandon", "\r")
	b.sees("dialog[open]", "Abandon?")
	if _, err := s.Client.Operate(s.Ctx, client.OperateRequest{ID: "t", Verb: events.VerbRetry}); err != nil {
		b.Fatal(err)
	}
	b.press("#go", "\r")
	b.sees("#refusal", "has changed since you looked")
	s.Reach("t", events.Stuck)
}

func oneButtonRetriesACause(b *browser, s *incident.Site, site string) {
	b.open(site)
	b.sees("#sagas", "no saga yet")
	s.Strand(incident.IDs("t", 12)...)
	b.sees("#count-stuck", "12")
	b.sees("#causes", "transfer at bank.refund")
	s.Outage.Store(false)
	b.confirm("#retry-cause-0", "Retry 12 sagas?", "")
	b.sees("#count-compensated", "12")
	b.await(`"[" + document.getElementById("causes").innerText + "]"`, "[]")
}

func numbersKeepTheirDigits(b *browser, s *incident.Site, site string) {
	s.Run("transfer", "t", incident.Transfer{Amount: "19.90", Ref: "9007199254740993"})
	b.open(site + "/saga?id=t")
	b.press("#step-debit summary", "\r")
	for _, payload := range []string{"#saga-input", "#step-debit"} { // the step's came through an expression
		b.sees(payload, "\"amount\": 19.90,\n  \"ref\": 9007199254740993")
	}

	definition := `{name: past, steps: [{name: hold, do: bank.hold, pivot: true}, {name: credit, do: bank.credit}]}`
	if _, err := s.Client.Define(s.Ctx, client.DefineRequest{Definitions: sagarun.Parse(b, definition)}); err != nil {
		b.Fatal(err)
	}
	s.Run("past", "p", incident.Transfer{Amount: "1", Decline: "no"})
	b.open(site + "/saga?id=p")
	b.press("#skip-credit", "\r")
	b.press("#output", "[18446744073709551615,0.10]")
	b.press("#go", "\r")
	if output := s.Reach("p", events.Completed).Output; string(output) != "[18446744073709551615,0.10]" {
		b.Errorf("the output is %s", output)
	}
}

func aRecheckedChargeIsLate(b *browser, s *incident.Site, site string) {
	definition := `{name: rechecked, steps: [{name: pay, do: psp.charge, compensate: {do: psp.refund, recheck: 20ms}}]}`
	if _, err := s.Client.Define(s.Ctx, client.DefineRequest{Definitions: sagarun.Parse(b, definition)}); err != nil {
		b.Fatal(err)
	}
	s.Serve("psp", participant.Action[any, any]{
		Name: "charge", UndoName: "refund",
		Do: func(context.Context, participant.Call[any]) (any, error) {
			return nil, participant.Fail("lost", "no answer")
		},
		Undo: func(_ context.Context, call participant.UndoCall[any, any]) (bool, error) { return call.Run > 1, nil },
	})
	s.Run("rechecked", "r", nil)
	b.open(site + "/saga?id=r")
	b.sees("[data-step=pay]", "landed late")
	b.await(`[...document.querySelectorAll("rect.waiting, rect.compensated")].map(bar => bar.matches(".compensated"))`, "false,true")
}

func newerStepsAreShown(b *browser, s *incident.Site, site string) {
	definitions := sagarun.Parse(b, `
		name: parent
		labels: {who: "${input}"}
		steps:
		  - {name: key, lock: "${input}"}
		  - {name: first, race: [{name: quick, set: 1}, {name: slow, sleep: 1h}]}
		  - {name: twice, repeat: {max: 2}, set: 1}
		  - {name: kid, saga: approval}
		on_failure: [{name: sorry, set: 1}]`)
	if _, err := s.Client.Define(s.Ctx, client.DefineRequest{Definitions: definitions}); err != nil {
		b.Fatal(err)
	}
	s.Start("parent", "p", incident.Hostile)
	s.Reach("p.kid", events.Running)
	s.Start("parent", "q", incident.Hostile)
	b.open(site + "/saga?id=q")
	b.sees("[data-step=key]", "waits for p")
	b.press(".label", "\r")
	b.sees("#sagas", "parent")
	b.await(`document.querySelectorAll("#sagas tbody tr").length`, "2")
	b.open(site + "/saga?id=p")
	b.sees("#graph", "won by quick")
	b.sees(`[data-step="twice[1]"]`, "succeeded")
	b.sees("[data-step=sorry]", "not started")
	b.await(`[window.hacked, document.querySelectorAll("main img, [onerror]").length]`, ",0")
	b.press("[data-step=kid] a", "\r")
	b.sees("h1", "p.kid")
	b.sees("#parent", "p")
}

func hostileTextStaysText(b *browser, s *incident.Site, site string) {
	const visible = `<img src=x onerror="window.hacked=1">'"</script>\u001b[31m`
	s.Outage.Store(true)
	s.RunAll([]string{incident.Hostile, ".."}, incident.Transfer{Amount: "1", Decline: incident.Hostile}, events.Stuck)
	opened := s.Store()
	junk := store.Parked{Subject: incident.Hostile, Reason: incident.Hostile, Body: []byte(incident.Hostile)}
	if err := opened.Park(s.Ctx, junk); err != nil {
		b.Fatal(err)
	}
	harmless := func() {
		b.Helper()
		if found := b.eval(`[window.hacked, document.querySelectorAll("main img, main script, [onerror]").length]`); found != ",0" {
			b.Errorf("markup got into the page: %s", found)
		}
	}
	b.open(site + "/?search=" + url.QueryEscape(incident.Hostile))
	b.sees("#sagas a", visible)
	harmless()
	b.press("#sagas a", "\r")
	b.sees("h1", visible)
	b.sees("#error", visible)
	s.Outage.Store(false)
	b.confirm("#retry", "Retry?", "<b>why</b>")
	b.sees("#timeline", "<b>why</b>")
	b.sees("h1", "compensated")
	harmless()

	b.open(site + "/saga?id=..")
	b.confirm("#abandon", "Abandon?", "")
	b.sees("h1", "abandoned")
	b.open(site + "/saga?id=gone" + url.QueryEscape(incident.Hostile))
	b.sees("h1", "No such saga")
	harmless()
	b.open(site + "/parked")
	b.sees("#parked", visible)
	harmless()
	b.press("#parked .danger", "\r")
	b.press("#go", "\r")
	b.sees("#parked", "No event is parked")
}

func theSliderStepsThroughTheReplay(b *browser, s *incident.Site, site string) {
	s.Strand("t")
	b.open(site + "/saga?id=t")
	b.await(`document.querySelectorAll(".waterfall rect.failed, .waterfall rect.declined").length`, "3")
	b.press("#at", kb.Home+kb.ArrowRight)
	b.sees("#moment", "2 of 7")
	b.sees("[data-step=debit]", "running")
	b.sees("[data-step=credit]", "not started")
	b.await(`[location.search, document.querySelectorAll("main [data-url]").length, document.querySelectorAll(".waterfall rect").length]`, "?id=t&at=2,0,2")
	b.do(chromedp.KeyEvent("]"))
	b.sees("[data-step=credit]", "running")
	b.press("#entry-7", "\r")
	b.sees("h1", "stuck")
	b.await(`location.search + "."`, "?id=t.")
}

func filtersAreKeptInTheURL(b *browser, s *incident.Site, site string) {
	s.RunAll(incident.IDs("done", 52), incident.Transfer{Amount: "1"}, events.Completed)
	s.Strand("order-4711")
	search := func(text string) {
		b.do(chromedp.KeyEvent("/"))
		b.await(`(document.activeElement.value = "", document.activeElement.id)`, "search") // chromedp types the / as well
		b.do(chromedp.KeyEvent(text + "\r"))
	}
	b.open(site)
	b.press("[name=action]", "refund\r")
	b.await(`[location.search, document.querySelectorAll("tbody tr").length] + "."`, "?action=refund,1.")
	b.press("#count-completed", "\r")
	b.press("#older", "\r")
	b.await(`[document.querySelector("select").value, document.querySelectorAll("tbody tr").length] + "."`, "completed,2.")
	search("471")
	b.await(`[location.search, document.querySelector("tbody a")?.innerText]`, "?search=471,order-4711")
	search("order-4711")
	b.sees("h1", "order-4711")

	const background = `getComputedStyle(document.body).backgroundColor`
	light := b.eval(background)
	b.press("#theme", "\r")
	b.open(site)
	if dark := b.eval(background); dark == light {
		b.Errorf("the theme did not change from %s", light)
	}
	b.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`, "true")
}

func aTokensNameIsRecorded(b *browser, s *incident.Site, _ string) {
	const secret = "0123456789abcdef"
	s.Strand("t")
	site := serve(s.Site, httpapi.Config{Tokens: []httpapi.Token{{Name: "night-shift", Secret: secret}}})
	b.open(strings.Replace(site, "//", "//any:"+secret+"@", 1) + "/saga?id=t")
	b.confirm("#settle-hold", "Mark hold as settled?", "let go by hand")
	b.sees("#timeline", "skip hold by night-shift: let go by hand")
}

func fetch(t testing.TB, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %s %v", url, response.Status, page, err)
	}
	return string(page)
}

func TestATrimmedHistoryShowsTheStateAndSaysWhyThereIsNoTimeline(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	s.Strand("t")
	s.Settle()
	if err := s.Store().JournalStream().Purge(natstest.Context(t)); err != nil {
		t.Fatal(err)
	}
	page := fetch(t, serve(s.Site, httpapi.Config{})+"/saga?id=t")
	if !strings.Contains(page, "retention has trimmed 7 of the 7 entries") || !strings.Contains(page, `data-step="debit"`) ||
		!strings.Contains(page, `id="retry"`) || strings.Contains(page, `id="at"`) {
		t.Error(page)
	}
}

func TestAReadOnlyTokenGetsNoButtons(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef"
	s := incident.New(t)
	s.Strand("t")
	site := serve(s.Site, httpapi.Config{Tokens: []httpapi.Token{{Name: "guest", Secret: secret, ReadOnly: true}}})
	for _, path := range []string{"/", "/saga?id=t"} {
		if page := fetch(t, strings.Replace(site, "//", "//:"+secret+"@", 1)+path); strings.Contains(page, "data-url") || !strings.Contains(page, "bank.refund") {
			t.Error(page)
		}
	}
}

func TestALargeSagaMakesABoundedPageThatSaysWhatIsLeftOut(t *testing.T) {
	t.Parallel()
	s := incident.New(t)
	definition := `{name: batch, steps: [{name: each, for_each: "${input}", concurrency: 32, do: bank.credit}]}`
	if _, err := s.Client.Define(s.Ctx, client.DefineRequest{Definitions: sagarun.Parse(t, definition)}); err != nil {
		t.Fatal(err)
	}
	s.Run("batch", "b", json.RawMessage("["+strings.Repeat("1,", 399)+`{"decline":"no"}]`))
	page := fetch(t, serve(s.Site, httpapi.Config{})+"/saga?id=b")
	for _, want := range []string{`data-step="each[399]"`, " more</li>", "300 of 4", "of the first 100 steps", "are left out"} {
		if !strings.Contains(page, want) || len(page) > 400<<10 {
			t.Errorf("a page of %d bytes lacks %q", len(page), want)
		}
	}
}

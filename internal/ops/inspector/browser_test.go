package inspector_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sagajet/sagajet/httpapi"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
	"github.com/sagajet/sagajet/internal/testkit/sagarun"
)

// serve runs the inspector with the API that its buttons post to.
func serve(s *sagarun.Site, config httpapi.Config) string {
	s.T.Helper()
	config.Logger, config.ConfirmTimeout = s.Log, natstest.Patience
	server, err := httpapi.Listen(s.JS, "127.0.0.1:0", config)
	if err != nil {
		s.T.Fatal(err)
	}
	natstest.Run(s.T, server.Run)
	return server.URL()
}

// browser is headless Chromium, which can reach loopback and nothing else.
type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("CI needs chromium: ", err)
	} else if err != nil {
		t.Skip("chromium is not installed, so the inspector is not tested in a browser")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.WindowSize(1320, 900), chromedp.WSURLReadTimeout(natstest.Patience), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 3*natstest.Patience)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { stopTab(); stopBrowser(); stop() })
	b := &browser{t, ctx}
	b.do()
	return b
}

func (b *browser) in(t *testing.T) *browser { return &browser{t, b.ctx} }

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.Fatal(err)
	}
}

func (b *browser) open(url string) { b.Helper(); b.do(chromedp.Navigate(url)) }

// eval gives an expression's value as text. It gives nothing while a page is loading.
func (b *browser) eval(expression string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState === "complete" ? String(`+expression+`) : ""`))
	return value
}

// sees waits until an element's text holds what is wanted.
func (b *browser) sees(selector, want string) {
	b.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector), want)
}

func (b *browser) await(expression, want string) {
	b.Helper()
	var got string
	defer func() {
		if !strings.Contains(got, want) {
			b.Logf("it was last: %s", got)
		}
	}()
	natstest.Eventually(b, fmt.Sprintf("%s holds %q", expression, want), func() bool {
		got = b.eval(expression)
		return strings.Contains(got, want)
	})
}

// press uses an element by keyboard.
func (b *browser) press(selector, keys string) {
	b.Helper()
	b.await(fmt.Sprintf("(e => (e?.focus(), e === document.activeElement))(document.querySelector(%q))", selector), "true")
	b.do(chromedp.KeyEvent(keys))
}

// confirm presses a button, and gives the dialog a reason.
func (b *browser) confirm(button, question, reason string) {
	b.Helper()
	b.press(button, "\r")
	b.sees("dialog[open] h2", question)
	b.do(chromedp.KeyEvent(reason + "\r"))
}

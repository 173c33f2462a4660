// Package inspector is the web inspector: pages that are rendered on the server, and load nothing from elsewhere.
//
// It only reads. Its buttons post to the HTTP API, so httpapi serves the two together, behind one gate.
package inspector

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/replay"
)

//go:embed pages static
var files embed.FS

// policy lets no script run but the inspector's own, whatever a saga's data holds.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config says what an inspector shows.
type Config struct {
	Client *client.Client
	// Journal returns the journal, which need not exist yet when the inspector is made. Without it there is no timeline.
	Journal   func(context.Context) (*replay.Journal, error)
	Namespace string
	// ReadOnly, if set, says whether to leave the repair buttons out of a page.
	ReadOnly func(*http.Request) bool
}

type inspector struct {
	Config
	pages *template.Template
}

// New returns the inspector's handler.
func New(config Config) http.Handler {
	in := &inspector{config, template.Must(template.New("").Funcs(functions()).ParseFS(files, "pages/*.html"))}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", in.page("overview.html", in.overview))
	mux.Handle("GET /saga", in.page("saga.html", in.saga))
	mux.HandleFunc("GET /find", in.find)
	mux.Handle("GET /parked", in.page("parked.html", in.parked))
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	return mux
}

// frame is what every page has.
type frame struct {
	Title, Namespace, Search string
	ReadOnly                 bool
	// Page is the page's own data.
	Page any
}

func (in *inspector) page(name string, fill func(*http.Request, *frame) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f := &frame{Namespace: events.Namespace(in.Namespace).String(), ReadOnly: in.ReadOnly != nil && in.ReadOnly(r)}
		shown, status := name, http.StatusOK
		if err := fill(r, f); err != nil {
			shown, f.Page = "error.html", err.Error()
			status, f.Title = explain(err)
		}
		var page bytes.Buffer
		if err := in.pages.ExecuteTemplate(&page, shown, f); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.WriteHeader(status)
		_, _ = page.WriteTo(w) // the browser has gone
	}
}

func explain(err error) (status int, title string) {
	switch {
	case errors.Is(err, client.ErrNotFound):
		return http.StatusNotFound, "No such saga"
	case errors.Is(err, client.ErrInvalid):
		return http.StatusBadRequest, "That request makes no sense"
	}
	return http.StatusServiceUnavailable, "The store cannot be read"
}

// find goes straight to the saga that has an id, and otherwise searches for it.
func (in *inspector) find(w http.ResponseWriter, r *http.Request) {
	id := strings.TrimSpace(r.URL.Query().Get("id"))
	w.Header().Set("Location", "./?search="+url.QueryEscape(id))
	if _, _, err := in.outline(r.Context(), id); err == nil {
		w.Header().Set("Location", sagaLink(id))
	}
	w.WriteHeader(http.StatusSeeOther)
}

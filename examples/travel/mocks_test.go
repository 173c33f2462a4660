package travel

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

const hotelToken, flightsSecret, flightsToken, pspKey, hookSecret = "hush-hotel", "hush-flights", "hush-access", "hush-psp-key", "whsec_hush-hook"

// books are what the providers hold for one guest. Each effect is counted, so that one that is doubled shows.
type books struct{ rooms, confirmed, seats, cents int }

// thing is a reservation, a booking or a payment.
type thing struct {
	guest             string
	polls, cents      int
	gone, paid, final bool
}

// fault is what a provider does with a request in place of serving it. It may call serve, for the effect.
type fault func(w http.ResponseWriter, serve http.HandlerFunc)

// providers are the hotel, the airline and the payment provider. In the tests a guest's name is also the saga's id.
type providers struct {
	*testing.T
	url string
	// settling counts the payments whose webhooks are yet to be taken.
	settling sync.WaitGroup

	mu sync.Mutex
	// hooks is where webhooks go.
	hooks  string
	books  map[string]*books
	things map[string]*thing
	// answers are by idempotency key, with the request that had it.
	answers map[string]answer
	// faults are by guest and call, such as "ann refund". A payment of a guest in manual is settled by the test.
	faults map[string]fault
	manual map[string]bool
}

type answer struct {
	request string
	*httptest.ResponseRecorder
}

// handler serves a call, under the lock, with the guest's books and the thing that the request names.
type handler func(w http.ResponseWriter, r *http.Request, b *books, id string)

func newProviders(t *testing.T) *providers {
	p := &providers{T: t, books: map[string]*books{}, things: map[string]*thing{}, answers: map[string]answer{}, faults: map[string]fault{}, manual: map[string]bool{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v2/reservations", p.route("reserve", hotelToken, p.reserve))
	mux.Handle("PATCH /v2/reservations/{id}", p.route("confirm", hotelToken, p.confirm))
	mux.Handle("DELETE /v2/reservations/{id}", p.route("release", hotelToken, p.release))
	mux.Handle("POST /bookings", p.route("book", flightsToken, p.book))
	mux.Handle("GET /jobs/{id}", p.route("poll", flightsToken, p.poll))
	mux.Handle("POST /bookings/{id}/cancellation", p.route("cancel", flightsToken, p.cancel))
	mux.Handle("POST /v1/payment_intents", p.route("charge", pspKey, p.charge))
	mux.Handle("POST /v1/refunds", p.route("refund", pspKey, p.refund))
	mux.HandleFunc("POST /oauth/token", func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != flightsSecret || r.FormValue("grant_type") != "client_credentials" {
			reply(w, http.StatusUnauthorized, `{"error": "invalid_client"}`)
			return
		}
		reply(w, http.StatusOK, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, flightsToken)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func reply(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, format, args...)
}

// locked runs f with the providers' data to itself.
func (p *providers) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// route checks a request's token, finds its guest, and applies that guest's fault.
func (p *providers) route(call, token string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			reply(w, http.StatusUnauthorized, `{"error": "who are you?"}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var named struct{ Guest, Passenger string }
		_ = json.Unmarshal(body, &named) // a form has neither
		guest, id := named.Guest+named.Passenger+r.FormValue("metadata[saga]"), r.PathValue("id")+r.FormValue("payment_intent")
		var trouble fault
		p.locked(func() {
			if id != "" {
				guest = p.things[id].guest
			}
			trouble = p.faults[guest+" "+call]
		})
		serve := func(w http.ResponseWriter, _ *http.Request) {
			p.locked(func() { p.once(w, r, r.URL.Path+string(body), guest, id, handle) })
		}
		if trouble != nil {
			trouble(w, serve)
		} else {
			serve(w, r)
		}
	}
}

// once answers a POST that repeats a key as it did the first time, as Stripe does. Other methods have no key.
func (p *providers) once(w http.ResponseWriter, r *http.Request, request, guest, id string, handle handler) {
	key := r.Header.Get("Idempotency-Key")
	a, repeated := p.answers[key]
	if repeated && a.request != request || r.Method == http.MethodPost && key == "" {
		p.Errorf("the key %q came with %s, and before with %s", key, request, a.request)
	}
	if !repeated {
		if id == "" {
			id = fmt.Sprint("id_", len(p.things))
			p.things[id] = &thing{guest: guest}
		}
		a = answer{request, httptest.NewRecorder()}
		handle(a, r, p.booksOf(guest), id)
	}
	if r.Method == http.MethodPost {
		p.answers[key] = a
	}
	maps.Copy(w.Header(), a.Header())
	w.WriteHeader(a.Code)
	_, _ = w.Write(a.Body.Bytes())
}

func (p *providers) booksOf(guest string) *books {
	if p.books[guest] == nil {
		p.books[guest] = new(books)
	}
	return p.books[guest]
}

func (p *providers) reserve(w http.ResponseWriter, _ *http.Request, b *books, id string) {
	b.rooms++
	reply(w, http.StatusCreated, `{"id": %q}`, id)
}

func (p *providers) confirm(w http.ResponseWriter, _ *http.Request, b *books, id string) {
	b.confirmed = 1
	reply(w, http.StatusOK, `{"id": %q, "confirmed": true}`, id)
}

func (p *providers) release(w http.ResponseWriter, _ *http.Request, b *books, id string) {
	if p.things[id].gone {
		reply(w, http.StatusNotFound, `{"title": "No such reservation"}`)
		return
	}
	p.things[id].gone, b.rooms = true, b.rooms-1
	w.WriteHeader(http.StatusNoContent)
}

func (p *providers) book(w http.ResponseWriter, _ *http.Request, _ *books, id string) {
	w.Header().Set("Location", "/jobs/"+id)
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(http.StatusAccepted)
}

// poll finds the job done at the second time of asking.
func (p *providers) poll(w http.ResponseWriter, r *http.Request, b *books, id string) {
	job := p.things[id]
	if job.polls++; job.polls < 2 {
		p.book(w, r, b, id)
		return
	}
	if !job.final {
		job.final, b.seats = true, b.seats+1
	}
	reply(w, http.StatusOK, `{"id": %q, "seat": "14C"}`, id)
}

func (p *providers) cancel(w http.ResponseWriter, _ *http.Request, b *books, _ string) {
	b.seats--
	reply(w, http.StatusCreated, `{}`)
}

// charge settles a card at once, and any other method later. Both send a webhook.
func (p *providers) charge(w http.ResponseWriter, r *http.Request, _ *books, id string) {
	payment, status := p.things[id], "processing"
	_, _ = fmt.Sscan(r.FormValue("amount"), &payment.cents)
	method := r.FormValue("payment_method")
	if method == "card" {
		status = "succeeded"
		p.take(payment)
	}
	if !p.manual[payment.guest] {
		p.settling.Go(func() { p.settle(payment.guest, method != "empty_account") })
	}
	reply(w, http.StatusOK, `{"id": %q, "object": "payment_intent", "status": %q}`, id, status)
}

func (p *providers) take(payment *thing) {
	if !payment.paid {
		payment.paid = true
		p.booksOf(payment.guest).cents += payment.cents
	}
}

func (p *providers) refund(w http.ResponseWriter, _ *http.Request, b *books, id string) {
	if payment := p.things[id]; payment.paid && !payment.gone {
		payment.gone, b.cents = true, b.cents-payment.cents
		reply(w, http.StatusOK, `{"object": "refund", "status": "succeeded"}`)
		return
	}
	reply(w, http.StatusBadRequest, `{"error": {"type": "invalid_request_error", "message": "There is no charge to refund."}}`)
}

// settle ends a guest's payment, and sends its webhook until that gets a 200. Called again, it sends the same event.
func (p *providers) settle(guest string, succeeds bool) {
	var body string
	p.locked(func() {
		for id, payment := range p.things {
			if payment.guest != guest || payment.cents == 0 {
				continue
			}
			outcome := "payment_failed"
			if succeeds {
				outcome = "succeeded"
				p.take(payment)
			}
			body = fmt.Sprintf(`{"id": "evt_%s", "type": "payment_intent.%s", "data": {"object": {"id": %[1]q, "metadata": {"saga": %[3]q},
				"last_payment_error": {"code": "insufficient_funds", "message": "The account is empty."}}}}`, id, outcome, guest)
		}
	})
	for p.Context().Err() == nil && !p.deliver(body) {
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *providers) deliver(body string) bool {
	var url string
	p.locked(func() { url = p.hooks })
	now, mac := time.Now().Unix(), hmac.New(sha256.New, []byte(hookSecret))
	fmt.Fprintf(mac, "%d.%s", now, body)
	request, _ := http.NewRequestWithContext(p.Context(), http.MethodPost, url+"/v1/webhooks/psp", strings.NewReader(body))
	request.Header.Set("Stripe-Signature", fmt.Sprintf("t=%d,v1=%x", now, mac.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// Package fakecloud is what the fakes of providers' APIs have in common: a server on loopback, a
// clock for changes that take time, faults, a request log and an inventory.
//
// A fake is as awkward as the real API is known to be. Its methods may be called from several
// goroutines, and from the Before and After hooks. Without Options.Boot its servers have addresses
// from the documentation ranges, which must never be dialled.
package fakecloud

import (
	"bytes"
	"cmp"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"
)

// ClockSkew is how far a fake's clock is behind the real one.
const ClockSkew = 2 * time.Minute

// Options describes a fake. The zero value is quick, faultless, and runs no machines.
type Options struct {
	// Boot turns a server into a real machine at its first start. Hosts returns one.
	Boot BootFunc
	// Step is the length of one step of the fake's clock, 20 ms unless set. Starting, stopping and
	// deleting take a few steps, and so does catching up for a listing that lags.
	Step time.Duration
	// Manual stops the clock, except for calls of Advance.
	Manual bool
	// PageSize is the most items on a page, whatever a request asks. It is 3 unless set.
	PageSize int
}

// Cloud is a running fake.
type Cloud struct {
	// URL is the api_root.
	URL string

	tb       testing.TB
	options  Options
	provider Provider
	started  time.Time
	booting  sync.WaitGroup

	mu       sync.Mutex
	advanced int
	now      int
	pending  []change
	faults   Faults
	dice     *rand.Rand
	hooks    Hooks
	fates    map[string]Fate
	log      []Request
	machines []*Machine
	leased   map[string]bool
}

// Provider is one API's half of a fake. Its methods are called with the Cloud locked.
type Provider interface {
	http.Handler
	// Refuse writes an error of the API's gateway, such as 429 or 503.
	Refuse(w http.ResponseWriter, status int)
	// Items lists all that exists, except what every account starts with.
	Items() []Item
}

// Item is one thing that exists.
type Item struct {
	Kind                  Kind
	ID, Name, Zone, State string
	Tags                  []string
	// Machine is set for a server.
	Machine *Machine
}

// Kind is what an Item is.
type Kind string

// The kinds of item.
const (
	Server   Kind = "server"
	Volume   Kind = "volume"
	Address  Kind = "address"
	Firewall Kind = "firewall"
	Key      Kind = "key"
)

// Request is an entry of the log. Status is zero in the Before hook.
type Request struct {
	Method, Path string
	Query        url.Values
	Body         []byte
	Status       int
	Fault        Fault
}

// Start serves a provider until the test ends.
func Start(tb testing.TB, options Options, provider Provider) *Cloud {
	options.Step, options.PageSize = cmp.Or(options.Step, 20*time.Millisecond), cmp.Or(options.PageSize, 3)
	c := &Cloud{tb: tb, options: options, provider: provider, started: time.Now(), fates: map[string]Fate{}, leased: map[string]bool{}}
	server := httptest.NewServer(c)
	c.URL = server.URL
	tb.Cleanup(func() {
		server.Close()
		c.closeMachines()
	})
	return c
}

// ServeHTTP answers as the server at URL does, for a test that offers the API somewhere else too.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client is gone
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Body: body}
	var hooks Hooks
	c.Locked(func() { hooks, request.Fault = c.hooks, c.rollFault() })
	if hooks.Before != nil {
		request.Fault = cmp.Or(hooks.Before(request), request.Fault)
	}
	answer := httptest.NewRecorder()
	c.Locked(func() {
		c.answer(answer, r, request.Fault)
		request.Status = answer.Code
		c.log = append(c.log, request)
	})
	if hooks.After != nil {
		hooks.After(request)
	}
	if request.Fault == LostReply {
		panic(http.ErrAbortHandler)
	}
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.Header().Set("Date", Now().Format(http.TimeFormat))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

func (c *Cloud) answer(w http.ResponseWriter, r *http.Request, fault Fault) {
	switch fault {
	case Throttled:
		c.provider.Refuse(w, http.StatusTooManyRequests)
	case ServerError:
		c.provider.Refuse(w, http.StatusServiceUnavailable)
	case LateError:
		c.provider.ServeHTTP(httptest.NewRecorder(), r)
		c.provider.Refuse(w, http.StatusInternalServerError)
	default:
		c.provider.ServeHTTP(w, r)
	}
}

// Requests returns the log, in the order of answering.
func (c *Cloud) Requests() (log []Request) {
	c.Locked(func() { log = slices.Clone(c.log) })
	return log
}

// Inventory lists everything that exists, or only what is of some kinds.
func (c *Cloud) Inventory(kinds ...Kind) (items []Item) {
	c.Locked(func() { items = c.provider.Items() })
	return slices.DeleteFunc(items, func(item Item) bool { return len(kinds) > 0 && !slices.Contains(kinds, item.Kind) })
}

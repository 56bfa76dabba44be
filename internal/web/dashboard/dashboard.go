// Package dashboard serves one read-only page that shows the fleet, and the data behind it.
//
// The page's own files are public and hold no data. Everything under data/ needs a session, and shows
// only what the session's credential could learn on the bus. No provider and no minion is asked
// anything.
//
// Each open page has one stream, for which the master folds events into rows and sends those that
// changed. A page that reads slowly only falls behind in the stored events.
package dashboard

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/klauspost/compress/gzhttp"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/keys"
	"github.com/natron-fleet/natron/value"
)

const (
	root = "/dashboard/"
	// policy also has the browser refuse any string that a script would turn into markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

//go:embed page
var embedded embed.FS

// Dashboard is the page of one master.
type Dashboard struct {
	// Master is the name that the page shows.
	Master       string
	Installation string
	Signer       *session.Signer
	// Permit says whether a principal may use an operation of the bus.
	Permit  func(bus.Principal, string) error
	Grains  func(id string) (assigned, reported *value.Map, accepted bool)
	Records *cloud.Records
	Keys    *keys.Store
	Journal *streams.Journal
	Feed    *streams.Feed
	Log     *zap.Logger

	pages session.Streams
}

// Mount adds the page and its routes under /dashboard/.
func (d *Dashboard) Mount(mux *http.ServeMux) {
	page, _ := fs.Sub(embedded, "page") // The name is valid.
	routes := http.NewServeMux()
	routes.Handle("GET "+root, http.StripPrefix(root, http.FileServerFS(page)))
	routes.HandleFunc("POST "+root+"session", d.signIn)
	routes.HandleFunc("DELETE "+root+"session", d.signOut)
	routes.Handle("GET "+root+"data/live", d.signedIn(bus.OpEvents, d.serveLive))
	routes.Handle("GET "+root+"data/job", d.signedIn(bus.OpJobCheck, asJSON(d.job)))
	routes.Handle("GET "+root+"data/result", d.signedIn(bus.OpJobCheck, asJSON(d.result)))
	routes.Handle("GET "+root+"data/grains", d.signedIn(bus.OpKeyClaims, asJSON(d.grains)))
	compressed := gzhttp.GzipHandler(routes)
	mux.HandleFunc(root, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		compressed.ServeHTTP(w, r)
	})
}

type handler func(http.ResponseWriter, *http.Request, session.Caller)

func asJSON[Answer any](ask func(context.Context, session.Caller, url.Values) (Answer, error)) handler {
	return func(w http.ResponseWriter, r *http.Request, caller session.Caller) {
		ctx, cancel := context.WithTimeout(r.Context(), readLimit)
		defer cancel()
		switch answer, err := ask(ctx, caller, r.URL.Query()); {
		case errors.Is(err, streams.ErrNotStored):
			http.Error(w, "The master does not have this, or no longer has it.", http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer) // Only the reader can fail.
		}
	}
}

// Package api is salt-api's HTTP interface, as a thin layer over package client.
//
// Every route but those for signing in needs a credential with the role for the route's operation.
// What a route then asks of the master is checked again on the bus, in the caller's name. All the
// commands of a request are read and checked before the first one runs.
package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// Config is what the API needs of a master.
type Config struct {
	Signer     *session.Signer
	Authoriser *keys.Authoriser
	// Keys is the bucket of credentials, which also gets the tokens that were logged out.
	Keys *streams.Bucket
	// Store writes an event.
	Store   func(context.Context, bus.Topic, *pb.Event) error
	Metrics http.Handler
	// Clients, unless it is nil, lists the only clients that may be used.
	Clients       []string
	TokenLifetime time.Duration
	Log           *zap.Logger
}

type api struct {
	Config
	// refusals is how many failed logins are looked into and logged.
	refusals *rate.Limiter
	streams  session.Streams
}

// proof is where a route takes a credential from, besides the headers and the cookie.
type proof int

const (
	inHeaders proof = iota
	// inBody lets each command carry a password or a token.
	inBody
	// inQuery is for browsers, whose EventSource can send no header.
	inQuery
	// signingIn routes check a password by themselves, and take no token for one.
	signingIn
)

type route struct {
	pattern string
	// operation is the one that the caller's role must allow. Every role allows bus.OpEvents.
	operation string
	proof     proof
	serve     func(*api, *exchange) error
}

func routes() []route {
	return []route{
		{"GET /login", "", signingIn, (*api).promptLogin},
		{"POST /login", "", signingIn, (*api).login},
		{"POST /token", "", signingIn, (*api).token},
		{"POST /logout", bus.OpEvents, inHeaders, (*api).logout},
		{"GET /{$}", bus.OpEvents, inHeaders, (*api).welcome},
		{"POST /{$}", bus.OpJobRun, inHeaders, (*api).run},
		{"POST /run", bus.OpJobRun, inBody, (*api).run},
		{"GET /minions", bus.OpJobRun, inHeaders, (*api).minions},
		{"GET /minions/{id}", bus.OpJobRun, inHeaders, (*api).minions},
		{"POST /minions", bus.OpJobRun, inHeaders, (*api).startJobs},
		{"GET /jobs", bus.OpRunner, inHeaders, (*api).jobs},
		{"GET /jobs/{jid}", bus.OpRunner, inHeaders, (*api).job},
		{"GET /keys", bus.OpKeyList, inHeaders, (*api).keys},
		{"GET /keys/{id}", bus.OpKeyList, inHeaders, (*api).keys},
		{"POST /keys", bus.OpKeySeed, inBody, (*api).makeKey},
		{"POST /hook", bus.OpHook, inHeaders, (*api).hook},
		{"POST /hook/{tag...}", bus.OpHook, inHeaders, (*api).hook},
		{"GET /events", bus.OpEvents, inQuery, (*api).events},
		metricsRoute(),
	}
}

func metricsRoute() route { return route{"GET /metrics", bus.OpMetrics, inHeaders, (*api).metrics} }

// Mount adds every route.
func Mount(mux *http.ServeMux, config Config) { mount(mux, config, routes()...) }

// MountMetrics adds the one route that a worker has.
func MountMetrics(mux *http.ServeMux, config Config) { mount(mux, config, metricsRoute()) }

func mount(mux *http.ServeMux, config Config, routes ...route) {
	a := &api{Config: config, refusals: rate.NewLimiter(refusalsPerSecond, refusalsAtOnce)}
	for _, route := range routes {
		serve := func(w http.ResponseWriter, r *http.Request) {
			x := &exchange{ResponseWriter: w, Request: r}
			err := a.admit(x, route)
			if err == nil {
				err = route.serve(a, x)
			}
			if err != nil {
				x.fail(err)
			}
		}
		mux.HandleFunc(route.pattern, serve)
		// salt-api takes a slash at the end too.
		if !strings.HasSuffix(route.pattern, "}") {
			mux.HandleFunc(route.pattern+"/{$}", serve)
		}
	}
}

func (a *api) metrics(x *exchange) error {
	a.Metrics.ServeHTTP(x.ResponseWriter, x.Request)
	return nil
}

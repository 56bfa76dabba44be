package cloud

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/natron-fleet/natron/internal/proxy"
)

// connectStep bounds a dial or a TLS handshake, and connectTimeout those two and a proxy's part together.
const connectStep, connectTimeout = 10 * time.Second, 15 * time.Second

// Accounts hands out HTTP clients for provider APIs. All clients of one account share a rate limit,
// and all pause when one is throttled. The zero value is ready to use.
//
// A client repeats a request that was throttled, and any but a POST after a server error or a broken
// connection. A POST may have taken effect then, so it fails with ErrUnsure and is never sent again.
// Where a proxy is set, an error says which way the request went and what to change.
type Accounts struct {
	// Getenv, if set, is asked for HTTPS_PROXY, HTTP_PROXY and NO_PROXY, in upper and lower case.
	Getenv func(name string) (string, bool)
	// Observer may be nil.
	Observer Observer

	mu       sync.Mutex
	accounts map[string]*account
}

// RateLimit is how fast a provider takes requests from one account.
type RateLimit struct {
	PerSecond float64
	Burst     int
}

// API says how a provider's API differs from a REST API with a public certificate.
type API struct {
	// TLS, if set, holds the roots or the pin. Its own checks fail with a *tls.CertificateVerificationError,
	// which is not retried. Clients of an account share connections if they have the same Trust, so that must
	// differ whenever TLS does.
	TLS   *tls.Config
	Trust string
	// Status, if set, returns the status that an answer is to be treated as: 429 pauses the account and
	// repeats the request, 500 and above is a server error, and with any other the driver gets the answer as it came.
	Status func(status int, body []byte) int
	// Repeatable, if set, reports whether a POST is safe to send twice.
	Repeatable func(*http.Request) bool
}

// Client returns the client for an account. The key is whatever the provider counts requests by,
// such as endpoint and token. The limit given first holds.
func (a *Accounts) Client(key string, limit RateLimit) *http.Client {
	return a.ClientFor(key, limit, API{})
}

// ClientFor is Client for an API with ways of its own.
func (a *Accounts) ClientFor(key string, limit RateLimit, api API) *http.Client {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.accounts == nil {
		a.accounts = map[string]*account{}
	}
	if a.accounts[key] == nil {
		a.accounts[key] = &account{limiter: rate.NewLimiter(rate.Limit(limit.PerSecond), limit.Burst), transports: map[string]*http.Transport{}}
	}
	shared := a.accounts[key]
	if shared.transports[api.Trust] == nil {
		shared.transports[api.Trust] = a.newTransport(api.TLS)
	}
	return &http.Client{Transport: &sender{account: shared, api: api, route: a.Route, observer: a.Observer, transport: shared.transports[api.Trust]}}
}

func (a *Accounts) newTransport(trust *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) {
			route, err := a.Route(request.URL)
			return route.proxy, err
		},
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return proxy.Refusal(response.StatusCode)
			}
			return nil
		},
		DialContext:         (&net.Dialer{Timeout: connectStep}).DialContext,
		TLSClientConfig:     trust.Clone(),
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: connectStep,
	}
}

type account struct {
	limiter *rate.Limiter
	// transports is by API.Trust, and guarded by the lock of Accounts.
	transports map[string]*http.Transport

	mu          sync.Mutex
	pausedUntil time.Time
}

func (a *account) pause(until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if until.After(a.pausedUntil) {
		a.pausedUntil = until
	}
}

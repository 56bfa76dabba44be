package cloud

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/natron-fleet/natron/internal/proxy"
)

const (
	// requestTimeout bounds one attempt, up to the last byte of the answer.
	requestTimeout = time.Minute
	// connectStep bounds a dial or a TLS handshake, and connectTimeout those two and a proxy's part together.
	connectStep, connectTimeout = 10 * time.Second, 15 * time.Second
	// maxAnswer is far more than a page of any listing.
	maxAnswer = 64 << 20
	// throttleLimit bounds the wait for a provider that throttles. Hourly quotas last longer, and fail.
	throttleLimit = 10 * time.Minute
	// faultRetries is how often a request is repeated after a server error or a broken connection.
	faultRetries = 6
)

// errOutage means that a request which is safe to repeat has failed several times running. A wait
// outlasts that, but draws no conclusion from it.
var errOutage = errors.New("the provider's API is not answering")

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

// sender is one client's way to an account.
type sender struct {
	*account
	api       API
	route     func(*url.URL) (Route, error)
	observer  Observer
	transport http.RoundTripper
}

func (s *sender) RoundTrip(request *http.Request) (*http.Response, error) {
	route, err := s.route(request.URL)
	if err != nil {
		return nil, err
	}
	if request.Body != nil && request.Body != http.NoBody && request.GetBody == nil {
		// SDKs hand over bodies that can be read only once, and a repeat needs them again.
		body, err := io.ReadAll(request.Body)
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.ContentLength = int64(len(body))
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	response, err := s.insist(request, route)
	if err != nil && request.Context().Err() == nil {
		err = route.explain(err)
	}
	return response, err
}

func (s *sender) insist(request *http.Request, route Route) (*http.Response, error) {
	ctx := request.Context()
	delays := &backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 20 * time.Second,
	}
	repeatable := request.Method != http.MethodPost || s.api.Repeatable != nil && s.api.Repeatable(request)
	for faults, began := 0, time.Now(); ; {
		response, status, err := s.send(request)
		switch {
		case ctx.Err() != nil:
			return response, err
		case err == nil && route.refusedBy(request, response):
			return nil, proxy.Refusal(response.StatusCode)
		case err == nil && status == http.StatusTooManyRequests:
			resume := time.Now().Add(max(retryAfter(response), delays.NextBackOff()))
			if resume.Sub(began) > throttleLimit {
				return response, nil
			}
			response.Body.Close()
			s.pause(resume)
			continue
		case err == nil && status < http.StatusInternalServerError:
			return response, nil
		case err == nil:
			detail, _ := io.ReadAll(io.LimitReader(response.Body, 200))
			response.Body.Close()
			err = fmt.Errorf("%s %q", response.Status, detail)
		case isFinal(err):
			return nil, err
		}
		_, unsent := errors.AsType[neverSent](err)
		if !repeatable && !unsent {
			return nil, fmt.Errorf("%w: %w", ErrUnsure, err)
		}
		// Where there is a proxy, the route is the likely fault, and the user should hear of it soon.
		if faults++; faults > faultRetries || route.variable != "" && time.Since(began) > connectStep {
			return nil, fmt.Errorf("%w (tried %d times): %w", errOutage, faults, err)
		}
		if err := sleep(ctx, delays.NextBackOff()); err != nil {
			return nil, err
		}
	}
}

// isFinal reports whether a connection was refused on grounds that a repeat would meet again.
func isFinal(err error) bool {
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	refusal, refused := errors.AsType[proxy.Refusal](err)
	return distrusted || refused && refusal < http.StatusInternalServerError && refusal != http.StatusTooManyRequests
}

// send makes one attempt, when the account's pause and rate limit allow. It reads the whole answer,
// so that one which stalls or breaks off counts as a broken connection.
func (s *sender) send(request *http.Request) (response *http.Response, status int, err error) {
	ctx := request.Context()
	s.mu.Lock()
	pause := max(time.Until(s.pausedUntil), 0)
	s.mu.Unlock()
	turn := s.limiter.Reserve()
	wait := pause + turn.Delay()
	if err := sleep(ctx, wait); err != nil {
		turn.Cancel()
		return nil, 0, err
	}
	if s.observer != nil {
		defer func() { s.observer.ProviderCalled(request.URL.Hostname(), resultOf(status), wait) }()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	// net/http would give a proxy a whole minute to open a tunnel.
	var connected atomic.Bool
	defer time.AfterFunc(connectTimeout, func() {
		if !connected.Load() {
			abort(fmt.Errorf("no connection was made within %v", connectTimeout))
		}
	}).Stop()
	attempt := request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	if request.GetBody != nil {
		if attempt.Body, err = request.GetBody(); err != nil {
			return nil, 0, err
		}
	}
	if response, err = s.transport.RoundTrip(attempt); err != nil {
		if !connected.Load() {
			err = neverSent{err}
		}
		return nil, 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return nil, 0, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	if s.api.Status != nil {
		return response, s.api.Status(response.StatusCode, body), nil
	}
	return response, response.StatusCode, nil
}

// neverSent is the failure of a request that got no connection.
type neverSent struct{ error }

func (n neverSent) Unwrap() error { return n.error }

func (a *account) pause(until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if until.After(a.pausedUntil) {
		a.pausedUntil = until
	}
}

// retryAfter reads only the form in seconds: a date would depend on the provider's clock.
func retryAfter(response *http.Response) time.Duration {
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}

func sleep(ctx context.Context, duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}

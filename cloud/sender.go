package cloud

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/proxy"
)

const (
	// requestTimeout bounds one attempt, up to the last byte of the answer.
	requestTimeout = time.Minute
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
		if err := process.Sleep(ctx, delays.NextBackOff()); err != nil {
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
	if err := process.Sleep(ctx, wait); err != nil {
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

// retryAfter reads only the form in seconds: a date would depend on the provider's clock.
func retryAfter(response *http.Response) time.Duration {
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}

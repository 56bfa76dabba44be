package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"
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

// Accounts hands out HTTP clients for provider APIs. All clients of one account share a rate limit,
// and all pause when one is throttled. The zero value is ready to use.
//
// A client repeats a request that was throttled, and any but a POST after a server error or a broken
// connection. A POST may have taken effect then, so it fails with ErrUnsure and is never sent again.
type Accounts struct {
	mu       sync.Mutex
	accounts map[string]*account
}

// RateLimit is how fast a provider takes requests from one account.
type RateLimit struct {
	PerSecond float64
	Burst     int
}

// Client returns the client for an account. The key is whatever the provider counts requests by,
// such as endpoint and token. The limit given first holds.
func (a *Accounts) Client(key string, limit RateLimit) *http.Client {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.accounts[key] == nil {
		if a.accounts == nil {
			a.accounts = map[string]*account{}
		}
		a.accounts[key] = &account{
			limiter: rate.NewLimiter(rate.Limit(limit.PerSecond), limit.Burst),
			transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
				ForceAttemptHTTP2:   true,
				MaxIdleConnsPerHost: 32,
				IdleConnTimeout:     30 * time.Second,
				TLSHandshakeTimeout: 10 * time.Second,
			},
		}
	}
	return &http.Client{Transport: a.accounts[key]}
}

type account struct {
	limiter   *rate.Limiter
	transport http.RoundTripper

	mu          sync.Mutex
	pausedUntil time.Time
}

func (a *account) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	delays := &backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 20 * time.Second,
	}
	giveUp := time.Now().Add(throttleLimit)
	for faults := 0; ; {
		response, err := a.send(request)
		switch {
		case ctx.Err() != nil:
			return response, err
		case err == nil && response.StatusCode == http.StatusTooManyRequests:
			resume := time.Now().Add(max(retryAfter(response), delays.NextBackOff()))
			if resume.After(giveUp) {
				return response, nil
			}
			response.Body.Close()
			a.pause(resume)
			continue
		case err == nil && response.StatusCode < http.StatusInternalServerError:
			return response, nil
		case err == nil:
			detail, _ := io.ReadAll(io.LimitReader(response.Body, 200))
			response.Body.Close()
			err = fmt.Errorf("%s %q", response.Status, detail)
		}
		if request.Method == http.MethodPost && !neverSent(err) {
			return nil, fmt.Errorf("%w: %w", ErrUnsure, err)
		}
		if faults++; faults > faultRetries {
			return nil, fmt.Errorf("%w (tried %d times): %w", errOutage, faults, err)
		}
		if err := sleep(ctx, delays.NextBackOff()); err != nil {
			return nil, err
		}
	}
}

// send makes one attempt, when the account's pause and rate limit allow. It reads the whole answer,
// so that one which stalls or breaks off counts as a broken connection.
func (a *account) send(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	a.mu.Lock()
	pause := time.Until(a.pausedUntil)
	a.mu.Unlock()
	if err := sleep(ctx, pause+a.limiter.Reserve().Delay()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	attempt := request.Clone(ctx)
	if request.GetBody != nil {
		var err error
		if attempt.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	response, err := a.transport.RoundTrip(attempt)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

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

func neverSent(err error) bool {
	var failure *net.OpError
	return errors.As(err, &failure) && (failure.Op == "dial" || failure.Op == "proxyconnect")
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

package cloud

import (
	"net/http"
	"time"
)

// Observer hears of each attempt at a request to a provider, from any goroutine.
type Observer interface {
	// ProviderCalled also says how long the attempt was held back, by throttling or the account's rate limit.
	ProviderCalled(host string, result CallResult, heldBack time.Duration)
}

// CallResult is ok, refused, throttled, server_error or no_answer.
type CallResult string

// resultOf takes zero for no status.
func resultOf(status int) CallResult {
	switch {
	case status == 0:
		return "no_answer"
	case status == http.StatusTooManyRequests:
		return "throttled"
	case status >= http.StatusInternalServerError:
		return "server_error"
	case status >= http.StatusBadRequest:
		return "refused"
	}
	return "ok"
}

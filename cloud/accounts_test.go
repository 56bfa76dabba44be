package cloud

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestOnlyRequestsThatAreSafeToRepeatAreRepeated(t *testing.T) {
	const dropped, cutShort = 0, 1
	for _, c := range []struct {
		method      string
		first, sent int
		unsure      bool
	}{
		{http.MethodGet, http.StatusServiceUnavailable, 2, false},
		{http.MethodDelete, dropped, 2, false},
		{http.MethodPost, http.StatusTooManyRequests, 2, false},
		{http.MethodPost, http.StatusInternalServerError, 1, true},
		{http.MethodPost, dropped, 1, true},
		{http.MethodPost, cutShort, 1, true},
		{http.MethodGet, cutShort, 2, false},
		{http.MethodGet, http.StatusForbidden, 1, false},
	} {
		var sent atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) != "payload" {
				t.Errorf("the body was %q", body)
			}
			switch {
			case sent.Add(1) > 1:
			case c.first == dropped:
				panic(http.ErrAbortHandler)
			case c.first == cutShort:
				w.Header().Set("Content-Length", "100")
			default:
				w.WriteHeader(c.first)
			}
		}))
		request := testenv.Must(http.NewRequest(c.method, server.URL, strings.NewReader("payload")))
		response, err := new(Accounts).Client("a", RateLimit{1000, 10}).Do(request)
		if err == nil {
			response.Body.Close()
		}
		server.Close()
		if int(sent.Load()) != c.sent || errors.Is(err, ErrUnsure) != c.unsure || (err != nil) != c.unsure {
			t.Errorf("%s after %d: sent %d times, %v", c.method, c.first, sent.Load(), err)
		}
	}
}

func TestThrottlingPausesEveryClientOfThatAccountAndNoOther(t *testing.T) {
	var throttled atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !throttled.Swap(true) {
			w.Header().Set("Retry-After", "300")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	var accounts Accounts
	get := func(key string, limit time.Duration) error {
		client := accounts.Client(key, RateLimit{1000, 10})
		client.Timeout = limit
		response, err := client.Get(server.URL)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	for !throttled.Load() {
		_ = get("a", time.Second)
	}
	if same, other := get("a", 200*time.Millisecond), get("b", time.Minute); same == nil || other != nil {
		t.Errorf("the same account: %v; another: %v", same, other)
	}
}

func TestLoginAddressSkipsUnusableOnesAndHonoursTheInterface(t *testing.T) {
	for want, instance := range map[string]*pb.Instance{
		"203.0.113.7": {PublicIps: []string{"169.254.1.1", "2001:db8::1", "203.0.113.7", "203.0.113.8"}},
		"2001:db8::1": {PublicIps: []string{"fe80::1", "0.0.0.0", "", "2001:db8::1"}, PrivateIps: []string{"198.51.100.1"}},
		"":            {PrivateIps: []string{"198.51.100.1"}},
	} {
		if got := usableAddress(instance, ""); got != want {
			t.Errorf("%v: %q", instance, got)
		}
	}
	both := &pb.Instance{PublicIps: []string{"203.0.113.7"}, PrivateIps: []string{"198.51.100.1"}}
	if got := usableAddress(both, "private_ips"); got != "198.51.100.1" {
		t.Errorf("private: %q", got)
	}
}

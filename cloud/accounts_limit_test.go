package cloud

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestARequestPastTheRateLimitWaits(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	client := new(Accounts).Client("a", RateLimit{PerSecond: 0.001, Burst: 1})
	first, err := client.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	first.Body.Close()
	client.Timeout = 200 * time.Millisecond
	response, err := client.Get(server.URL)
	if err == nil {
		response.Body.Close()
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the second request gave %v", err)
	}
}

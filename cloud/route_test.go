package cloud

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

func accountsWith(variables ...string) *Accounts {
	return &Accounts{Getenv: func(name string) (string, bool) {
		for _, variable := range variables {
			if text, ok := strings.CutPrefix(variable, name+"="); ok {
				return text, true
			}
		}
		return "", false
	}}
}

func errorOf(response *http.Response, err error) error {
	if err == nil {
		response.Body.Close()
	}
	return err
}

func TestRouteSaysWhichProxyAURLUsesAndWhy(t *testing.T) {
	const set = "HTTPS_PROXY=ann:secret@squid:3128"
	for _, c := range []struct {
		url  string
		env  []string
		want string
	}{
		{"https://vc.example.net", nil, "directly, as no proxy is set"},
		{"https://vc.example.net", []string{set, "https_proxy=other"}, "through the proxy http://squid:3128, which HTTPS_PROXY sets"},
		{"http://vc.example.net", []string{set, "http_proxy= http://other/ "}, "through the proxy http://other, which http_proxy sets"},
		{"http://vc.example.net", []string{set}, "although HTTPS_PROXY is set, since an http URL takes its proxy from HTTP_PROXY"},
		{"https://vc.example.net", []string{set, "NO_PROXY=a", "no_proxy=b, .example.net"}, "directly although HTTPS_PROXY is set, since no_proxy covers it"},
		{"https://10.1.2.3:8443", []string{set, "NO_PROXY=10.0.0.0/8"}, "NO_PROXY covers it"},
		{"https://10.1.2.3", []string{set, "NO_PROXY=10.1.2.3"}, "NO_PROXY covers it"},
		{"https://vc.example.net", []string{set, "NO_PROXY=10.0.0.0/8,ample.net"}, "through the proxy"},
		{"https://127.0.0.1", []string{set}, "loopback"},
	} {
		got := testenv.Must(accountsWith(c.env...).Route(testenv.Must(url.Parse(c.url)))).String()
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s with %q: %s", c.url, c.env, got)
		}
	}
	_, err := accountsWith("https_proxy=http://ann:se/cret@squid").Route(&url.URL{Scheme: "https", Host: "vc.example.net"})
	if err == nil || !strings.Contains(err.Error(), "https_proxy") || strings.Contains(err.Error(), "cret") {
		t.Errorf("a malformed proxy: %v", err)
	}
}

func TestRequestThatAProxyStopsIsNotUnsureAndIsTriedOnce(t *testing.T) {
	t.Parallel()
	const hang = 0
	for _, c := range []struct {
		scheme string
		status int
		says   string
	}{
		{"https", http.StatusProxyAuthRequired, "USER:PASSWORD@ in HTTPS_PROXY"},
		{"https", http.StatusForbidden, "403 Forbidden"},
		{"http", http.StatusForbidden, "403 Forbidden"},
		{"https", hang, "no connection was made"},
	} {
		var asked atomic.Int32
		over := make(chan struct{})
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if asked.Add(1); c.status == hang {
				<-over
				return
			}
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(c.status)
		}))
		client := accountsWith("HTTPS_PROXY="+proxy.URL, "HTTP_PROXY="+proxy.URL).Client("a", RateLimit{1000, 10})
		err := errorOf(client.Post(c.scheme+"://api.test/servers", "", nil))
		close(over)
		proxy.Close()
		if err == nil || errors.Is(err, ErrUnsure) || asked.Load() != 1 {
			t.Fatalf("%v: asked %d times: %v", c, asked.Load(), err)
		}
		testenv.WantText(t, err.Error(), c.says, "through the proxy "+proxy.URL, "add api.test to NO_PROXY")
	}
}

func TestAPIWithWaysOfItsOwnKeepsItsTrustToItself(t *testing.T) {
	var sent atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	accounts := accountsWith("HTTPS_PROXY=squid")
	own := accounts.ClientFor("a", RateLimit{1000, 10}, API{
		TLS: &tls.Config{RootCAs: roots}, Trust: "own",
		Status: func(int, []byte) int { return http.StatusOK }, Repeatable: func(*http.Request) bool { return true },
	})
	response, err := own.Post(server.URL, "", io.MultiReader(strings.NewReader("fault")))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body := string(testenv.Must(io.ReadAll(response.Body))); body != "fault" || response.StatusCode != http.StatusInternalServerError {
		t.Errorf("%s %q", response.Status, body)
	}
	err = errorOf(accounts.Client("a", RateLimit{}).Get(server.URL))
	if err == nil || errors.Is(err, errOutage) {
		t.Fatalf("without the roots: %v", err)
	}
	testenv.WantText(t, err.Error(), "certificate", "directly although HTTPS_PROXY is set")
}

func TestPostThatBreaksOffOverHTTP2IsUnsure(t *testing.T) {
	var sent atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			sent.Add(1)
		}
		panic(http.ErrAbortHandler)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client := new(Accounts).ClientFor("a", RateLimit{1000, 10}, API{TLS: &tls.Config{RootCAs: roots}})
	// The second request finds the connection open.
	for request := range int32(2) {
		if err := errorOf(client.Post(server.URL, "", nil)); !errors.Is(err, ErrUnsure) || sent.Load() != request+1 {
			t.Errorf("sent %d times: %v", sent.Load(), err)
		}
	}
}

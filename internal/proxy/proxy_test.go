package proxy_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/proxy"
	"github.com/natron-fleet/natron/internal/testenv"
)

// answering is a proxy that reads one request, and then sends each piece in a write of its own.
func answering(pieces ...string) (net.Conn, <-chan *http.Request) {
	ours, theirs := net.Pipe()
	asked := make(chan *http.Request, 1)
	go func() {
		defer theirs.Close()
		request, _ := http.ReadRequest(bufio.NewReader(theirs))
		asked <- request
		for _, piece := range pieces {
			_, _ = io.WriteString(theirs, piece)
		}
	}()
	return ours, asked
}

func TestNoByteOfAServerThatSpeaksFirstIsLost(t *testing.T) {
	through := testenv.Must(proxy.Parse("ann:p%40ss@squid"))
	rapid.Check(t, func(t *rapid.T) {
		greeting := strings.Repeat("INFO {}\r\n", rapid.IntRange(0, 1000).Draw(t, "lines"))
		all := "HTTP/1.1 200 OK\r\n" + rapid.SampledFrom([]string{"", "Content-Length: 0\r\n", "Transfer-Encoding: chunked\r\n"}).Draw(t, "header") + "\r\n" + greeting
		cut := rapid.IntRange(1, len(all)).Draw(t, "cut")
		conn, asked := answering(all[:cut], all[cut:])
		tunnel := testenv.Must(proxy.Tunnel(t.Context(), conn, through, "[2001:db8::1]:4222"))
		if got := string(testenv.Must(io.ReadAll(tunnel))); got != greeting {
			t.Fatalf("got %d bytes of %d", len(got), len(greeting))
		}
		if request := <-asked; request.RequestURI != "[2001:db8::1]:4222" || request.Header.Get("Proxy-Authorization") != "Basic YW5uOnBAc3M=" {
			t.Fatalf("the request was %v", request)
		}
	})
}

func TestTunnelFailsOnARefusalAnEndlessAnswerOrSilence(t *testing.T) {
	for answer, says := range map[string]string{
		"HTTP/1.1 403 Not for ann\r\n\r\n":                    "403 Forbidden",
		"SSH-2.0-OpenSSH\r\n":                                 "does not answer as an HTTP proxy",
		"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("a", 1<<20): "does not answer as an HTTP proxy",
	} {
		conn, _ := answering(answer, "\r\n\r\n")
		if _, err := proxy.Tunnel(t.Context(), conn, &url.URL{}, "master:4222"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.30q: %v", answer, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	silent, _ := net.Pipe()
	go cancel()
	if _, err := proxy.Tunnel(ctx, silent, &url.URL{}, "master:4222"); !errors.Is(err, context.Canceled) {
		t.Errorf("silence: %v", err)
	}
}

func FuzzNoPasswordShowsInAProxysNameOrItsError(f *testing.F) {
	for _, rest := range []string{"", "/x", "#x", "?x", "%zz", "@x", " x", ":x", "://x"} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		parsed, err := proxy.Parse("http://ann:31337" + rest + "@squid:3128")
		if err == nil && proxy.Name(parsed) != "http://squid:3128" || err != nil && strings.Contains(err.Error(), "31337") {
			t.Errorf("%v, %v", parsed, err)
		}
	})
}

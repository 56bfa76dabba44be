// Package web is the master's HTTP server, on which the API, the dashboard and the metrics are mounted.
//
// It speaks plain HTTP only on loopback. Whatever is mounted, it refuses a request other than GET,
// HEAD and OPTIONS that a browser sends for another origin, and without TLS one for a host name that
// is not the master's. A request has a minute to arrive, and each write of an answer has half a
// minute, so a handler needs no deadline of its own for a client that stalls. No URL is logged.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/natron-fleet/natron/keys"
)

const (
	// maxConnections leaves the master its file descriptors for minions.
	maxConnections = 2048
	headerTimeout  = 10 * time.Second
	requestTimeout = time.Minute
	idleTimeout    = time.Minute
	maxHeaders     = 64 << 10
	// stallTimeout is how long a client may take over one write, of up to writeSize.
	stallTimeout = 30 * time.Second
	writeSize    = 64 << 10
)

// Serve answers with mux, to which it adds /healthz, until stop is called. That ends every request.
func Serve(s Settings, ca *keys.CA, mux *http.ServeMux, log *zap.Logger) (stop func(), err error) {
	return serve(s, ca, mux, log, stallTimeout)
}

func serve(s Settings, ca *keys.CA, mux *http.ServeMux, log *zap.Logger, stall time.Duration) (stop func(), err error) {
	certificates, err := s.certificates(ca, log)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(s.Interface, strconv.Itoa(s.Port)))
	if err != nil {
		return nil, fmt.Errorf("HTTP cannot be served: %w; stop what has that port, or change http_port or http_interface", err)
	}
	listener = impatientListener{netutil.LimitListener(listener, maxConnections), stall}
	if s.TLS() {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: certificates, MinVersion: tls.VersionTLS12})
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	// Any port scan makes the server complain.
	complaints, _ := zap.NewStdLogAt(log, zap.DebugLevel)
	server := &http.Server{
		Handler: s.guard(mux), ErrorLog: complaints,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaders,
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("HTTP is no longer served: restart the master", zap.Error(err))
		}
	}()
	log.Info("serving HTTP", zap.String("url", s.URL()))
	return func() { _, _ = server.Close(), listener.Close() }, nil
}

// guard keeps other sites' pages out. One can reach loopback by pointing its own name there, and is
// then no other origin; with TLS the certificate gives that away.
func (s Settings) guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		host := (&url.URL{Host: r.Host}).Hostname()
		if !s.TLS() && !isLoopback(host) && !slices.ContainsFunc(s.Names, func(name string) bool { return strings.EqualFold(name, host) }) {
			http.Error(w, "this is not a name of the master's: ask for "+s.URL()+", or have a proxy send that as the Host", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// impatientListener gives each write a deadline of its own. One for the whole answer would cut off
// long jobs and streams.
type impatientListener struct {
	net.Listener
	stall time.Duration
}

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn, l.stall}, nil
}

type impatientConn struct {
	net.Conn
	stall time.Duration
}

func (c impatientConn) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, writeSize) {
		if err := c.SetWriteDeadline(time.Now().Add(c.stall)); err != nil {
			return written, err
		}
		count, err := c.Conn.Write(part)
		if written += count; err != nil {
			return written, err
		}
	}
	return written, nil
}

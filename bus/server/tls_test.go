package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestBusSpeaksNothingButTLS13(t *testing.T) {
	b := startBus(t, func(context.Context, bus.Login) (bus.Grant, error) {
		return bus.Grant{Account: bus.AccountFleet, User: "anyone", MaxSubscriptions: 1}, nil
	})
	only := func(version uint16) nats.Option {
		return func(options *nats.Options) error {
			options.TLSConfig.MinVersion, options.TLSConfig.MaxVersion = version, version
			return nil
		}
	}
	if _, err := b.dial(only(tls.VersionTLS13)); err != nil {
		t.Errorf("TLS 1.3: %v", err)
	}
	if _, err := b.dial(only(tls.VersionTLS12)); err == nil || !strings.Contains(err.Error(), "protocol version") {
		t.Errorf("TLS 1.2: %v", err)
	}

	plain := testenv.Must(net.Dial("tcp", b.nats.Addr().String()))
	defer plain.Close()
	testenv.Must(0, plain.SetDeadline(time.Now().Add(time.Minute)))
	testenv.Must(io.WriteString(plain, "CONNECT {}\r\nPING\r\n"))
	said, err := io.ReadAll(plain)
	// A server that had read the login would have answered, one way or the other.
	if text := string(said); errors.Is(err, os.ErrDeadlineExceeded) || strings.Contains(text, "PONG") || strings.Contains(text, "Authorization") {
		t.Errorf("in plain text it said %q: %v", said, err)
	}
}

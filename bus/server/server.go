// Package server runs the NATS server inside a master, and guards its door: it answers the auth
// callout and throws out connections whose key has gone. Only the master links it.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/zap"
)

// Config is what the embedded server needs.
type Config struct {
	// Host is the address to listen on. Empty means all.
	Host string
	// Port 0 means any free one.
	Port     int
	StoreDir string
	// Certificate returns the server's current certificate.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Issuer signs the answers to the auth callout.
	Issuer nkeys.KeyPair
	// MasterKey returns the key with which masters log in to an account.
	MasterKey func(account string) nkeys.KeyPair
	Log       *zap.Logger
}

// Server is a running NATS server with JetStream.
type Server struct {
	config Config
	nats   *natsserver.Server
	log    *serverLog
	open   func()
}

// Start returns once the server has recovered its streams. Clients on its port wait in their handshake until Open:
// a login that came before the callout listens would be lost, and cost its client two seconds.
func Start(config Config) (*Server, error) {
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	opened := make(chan struct{})
	options.TLSConfig.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		<-opened
		return nil, nil //nolint:nilnil // That keeps the configuration.
	}
	inner, err := natsserver.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := &serverLog{log: config.Log.Named("nats").Sugar(), fatal: make(chan error, 1)}
	log.whole, log.breaks = context.WithCancelCause(context.Background())
	inner.SetLogger(log, false, false)
	s := &Server{config: config, nats: inner, log: log, open: sync.OnceFunc(func() { close(opened) })}
	inner.Start()
	select {
	case err = <-log.fatal:
		// The server passes on only the text of its error.
		if strings.Contains(err.Error(), syscall.EADDRINUSE.Error()) {
			err = fmt.Errorf("%w; stop the program that has the port, or set another bus_port in the file `master`", err)
		}
	default:
		if inner.ReadyForConnections(time.Minute) {
			return s, nil
		}
		err = errors.New("it was not ready within a minute")
	}
	s.Stop()
	return nil, fmt.Errorf("the bus did not start: %w", err)
}

// Open lets clients in.
func (s *Server) Open() { s.open() }

// Whole ends, with the cause, when a write to the disk fails. Until it is restarted, the server then leaves
// every write to that stream unanswered.
func (s *Server) Whole() context.Context { return s.log.whole }

// Port returns the port that the server listens on.
func (s *Server) Port() int { return s.nats.Addr().(*net.TCPAddr).Port }

// Connect logs the master in to one account, without a socket.
func (s *Server) Connect(account string) (*nats.Conn, error) {
	key := s.config.MasterKey(account)
	publicKey, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	return nats.Connect("", append(s.config.masterOptions(account), nats.InProcessServer(s.nats), nats.Nkey(publicKey, key.Sign), nats.Timeout(time.Minute))...)
}

func (c Config) masterOptions(account string) []nats.Option {
	return []nats.Option{
		nats.Name("master"),
		nats.MaxReconnects(-1),
		// The default costs each request 512 KiB. A caller that falls behind asks for what it has missed.
		nats.SyncQueueLen(4096),
		nats.ReconnectWait(50 * time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.Log.Warn("bus error", zap.String("account", account), zap.Error(err))
		}),
	}
}

// Stop closes every connection and flushes the streams.
func (s *Server) Stop() {
	// The server waits for its handshakes.
	s.open()
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog passes the server's log on, and keeps its fatal error for Start.
type serverLog struct {
	log   *zap.SugaredLogger
	fatal chan error
	// whole ends with the first failed write, of which the server gives no other sign.
	whole  context.Context
	breaks context.CancelCauseFunc
}

func (l *serverLog) Noticef(format string, args ...any) { l.log.Debugf(format, args...) }
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Tracef(string, ...any)              {}
func (l *serverLog) Warnf(format string, args ...any)   { l.problem(l.log.Warn, format, args) }
func (l *serverLog) Errorf(format string, args ...any)  { l.problem(l.log.Error, format, args) }

// problem keeps one client's troubles out of the ordinary log, since any stranger can cause them.
// The Callout reports refused keys in its own words. Nor is it news that a host has only loopback.
func (l *serverLog) problem(write func(...any), format string, args []any) {
	line := fmt.Sprintf(format, args...)
	if unremarkable.MatchString(line) {
		write = l.log.Debug
	}
	write(line)
	if failedWrite.MatchString(line) {
		l.breaks(errors.New(line))
	}
}

var failedWrite = regexp.MustCompile(`^(Filestore \[\S+\] Critical|JetStream stream '[^']+' critical) write error`)

var unremarkable = regexp.MustCompile(`- cid:\d+ .*(?i:authentication|TLS handshake)|(?i:auth callout service returned|Rejecting connection|Rejected \d+ connections|can not be resolved properly)`)

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

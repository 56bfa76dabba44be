package diagnosis

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/natron-fleet/natron/bus"
)

const (
	// zeroMQSignature is the first byte that a ZeroMQ socket sends, unasked.
	zeroMQSignature = 0xff
	// saltPort is where a Salt master takes its minions' requests.
	saltPort = "4506"
	// natronIssuer is the name of every master's CA.
	natronIssuer = "Natron CA"
	maxGreeting  = 16 << 10
)

// identify finds out who is at the other end of a connection. A master greets first, and then expects TLS.
func (p Prober) identify(conn net.Conn, master string) Finding {
	stranger := func(what string) Finding {
		return Finding{Cause: Stranger, Lasting: true, Text: master + " is not a Natron master but " + what, Next: elsewhere}
	}
	_ = conn.SetDeadline(time.Now().Add(p.Patience))
	reader := bufio.NewReaderSize(conn, maxGreeting)
	if greetsAsSalt(reader) {
		return stranger("a ZeroMQ server, such as a Salt master")
	}
	line, err := reader.ReadSlice('\n')
	details, isNATS := bytes.CutPrefix(line, []byte("INFO "))
	var info struct {
		TLS bool `json:"tls_required"`
	}
	switch {
	case err != nil && (isNATS || len(line) < len("INFO ")):
		return Finding{Cause: Silent, Text: "the port at " + master + " is open, but no master's greeting came from it",
			Next: "have any relay or firewall on the way pass plain TCP, without expecting HTTP or TLS first, or " + elsewhere}
	case !isNATS || json.Unmarshal(details, &info) != nil:
		return stranger(fmt.Sprintf("a server that says %.40q", bytes.TrimSpace(line)))
	case !info.TLS:
		return stranger("a NATS server without TLS")
	}
	_ = conn.SetDeadline(time.Now().Add(p.Patience))
	return p.checkCertificate(conn, master)
}

func greetsAsSalt(reader *bufio.Reader) bool {
	first, err := reader.Peek(1)
	return err == nil && first[0] == zeroMQSignature
}

// SaltBeside reports whether a Salt master answers on its own port, at the host of HOST:PORT.
func (p Prober) SaltBeside(ctx context.Context, master string) bool {
	host, _, _ := net.SplitHostPort(master)
	conn, _ := p.connect(ctx, net.JoinHostPort(host, saltPort))
	if conn == nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(p.Patience))
	return greetsAsSalt(bufio.NewReader(conn))
}

func (p Prober) checkCertificate(conn net.Conn, master string) Finding {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.CA)
	config := bus.ClientTLS(roots, p.Now)
	verify := config.VerifyConnection
	var shown tls.ConnectionState
	var verdict error
	config.VerifyConnection = func(state tls.ConnectionState) error {
		shown, verdict = state, verify(state)
		return verdict
	}
	err := tls.Client(conn, config).Handshake()
	if err == nil {
		return Finding{Text: "the master answers at " + master}
	}
	if verdict == nil {
		if failure, ok := errors.AsType[*net.OpError](err); ok {
			err = failure.Err
		}
		return Finding{Cause: TLS, Text: fmt.Sprintf("%s greets as a master does, but the TLS handshake fails: %v", master, err),
			Next: "look for a firewall that inspects this port, or a link that loses large packets (its MTU)"}
	}
	leaf := shown.PeerCertificates[0]
	switch {
	case bus.ClientTLS(roots, func() time.Time { return leaf.NotBefore }).VerifyConnection(shown) == nil:
		return Finding{Cause: Clock, Next: "set the clock of the machine, or of the master if that is the wrong one",
			Text: fmt.Sprintf("the machine's clock says %s, and by that the certificate of the master at %s ran out on %s",
				p.Now().UTC().Format(time.RFC3339), master, leaf.NotAfter.UTC().Format(time.DateOnly))}
	case leaf.Issuer.CommonName == natronIssuer:
		return Finding{Cause: TLS, Lasting: true, Text: master + " is another Natron master: its certificate is not from the pinned CA", Next: elsewhere}
	}
	return Finding{Cause: TLS, Lasting: true, Next: "exempt this port from TLS inspection, or " + elsewhere,
		Text: fmt.Sprintf("%s shows a certificate from %.80q, and not from the pinned CA: something intercepts TLS, or it is another NATS server", master, leaf.Issuer.String())}
}

package bus

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// MasterName is the name in every master's certificate. Clients check it in place of the address
// that they dialled, so a master can be reached by any name or through a relay.
const MasterName = "natron-master"

// Identity is what a client needs to prove itself to a master, and to check the master.
type Identity struct {
	// Key is the client's private key.
	Key nkeys.KeyPair
	// CA is the master's CA certificate, as PEM.
	CA []byte
	// Inbox is the prefix of the client's reply subjects.
	Inbox string
}

// Options returns the connection options that every client of a master uses.
func (i Identity) Options() ([]nats.Option, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(i.CA) {
		return nil, errors.New("the master's CA is not a PEM certificate")
	}
	publicKey, err := i.Key.PublicKey()
	if err != nil {
		return nil, err
	}
	return []nats.Option{
		nats.Secure(ClientTLS(roots, time.Now)),
		nats.Nkey(publicKey, i.Key.Sign),
		nats.CustomInboxPrefix(i.Inbox),
		nats.PingInterval(PingInterval),
	}, nil
}

// PingInterval is how often each end checks an idle link. A dead one is noticed within three.
const PingInterval = 20 * time.Second

// ClientTLS checks a master against pinned roots under MasterName.
func ClientTLS(roots *x509.CertPool, now func() time.Time) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: MasterName,
		// The standard check is replaced by the one below, which differs only in the time it uses.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0]
			at := now()
			// A board with no clock boots in 1970. An expired certificate is still refused.
			if at.Before(leaf.NotBefore) {
				at = leaf.NotBefore
			}
			if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: MasterName, CurrentTime: at}); err != nil {
				return fmt.Errorf("this is not the master whose CA was pinned: %w", err)
			}
			return nil
		},
	}
}

// URLs joins addresses, each HOST:PORT, as nats.Connect takes them.
func URLs(addresses []string) string { return "tls://" + strings.Join(addresses, ",tls://") }

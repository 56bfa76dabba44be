package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/natron-fleet/natron/bus"
)

const (
	// Minions pin the CA, so it has to outlast them.
	caYears           = 100
	serverCertificate = 365 * 24 * time.Hour
	// clockSlack lets in stock clients whose clocks are a little behind.
	clockSlack = 24 * time.Hour
)

// CA signs the certificates by which minions and operators know a master.
type CA struct {
	pair tls.Certificate
}

func newCA() (certificatePEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Natron CA"},
		NotBefore:             time.Now().Add(-clockSlack),
		NotAfter:              time.Now().AddDate(caYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return encodePEM("CERTIFICATE", certificate), encodePEM("PRIVATE KEY", private), err
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// PEM returns the certificate that clients pin.
func (ca *CA) PEM() []byte { return encodePEM("CERTIFICATE", ca.pair.Leaf.Raw) }

// Fingerprint returns what join tokens and master_finger know the CA by.
func (ca *CA) Fingerprint() bus.Fingerprint { return bus.FingerprintOf(ca.pair.Leaf.Raw) }

// ServerCertificates returns a source of certificates for bus.MasterName and, for the sake of stock
// clients, these hosts. It makes a new one when the last is half spent; none is ever stored.
func (ca *CA) ServerCertificates(hosts []string, now func() time.Time) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var (
		mu      sync.Mutex
		current *tls.Certificate
		issued  time.Time
	)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		// The wall clock may have been set since, either way.
		if at := now().Round(0); current == nil || at.Before(issued) || at.Sub(issued) > serverCertificate/2 {
			fresh, err := ca.issue(hosts, at, at.Add(serverCertificate), x509.ExtKeyUsageServerAuth)
			if err != nil {
				return nil, err
			}
			current, issued = fresh, at
		}
		return current, nil
	}
}

// NodeCertificate returns, as PEM, what a stock server shows to clients and to the other nodes. Such a
// server cannot renew it, so it lasts as long as the CA.
func (ca *CA) NodeCertificate(hosts []string) (chain, key []byte, err error) {
	issued, err := ca.issue(hosts, time.Now(), ca.pair.Leaf.NotAfter, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(issued.PrivateKey)
	return append(encodePEM("CERTIFICATE", issued.Certificate[0]), ca.PEM()...), encodePEM("PRIVATE KEY", private), err
}

func (ca *CA) issue(hosts []string, at, until time.Time, uses ...x509.ExtKeyUsage) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: bus.MasterName},
		DNSNames:    []string{bus.MasterName},
		NotBefore:   at.Add(-clockSlack),
		NotAfter:    until,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: uses,
	}
	for _, host := range hosts {
		// A certificate holds neither an address's zone nor the dot that ends a full name.
		if ip, err := netip.ParseAddr(host); err == nil {
			template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, strings.TrimSuffix(host, "."))
		}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.pair.Leaf, key.Public(), ca.pair.PrivateKey)
	// The CA goes along, for minions that have yet to pin it.
	return &tls.Certificate{Certificate: [][]byte{certificate, ca.pair.Leaf.Raw}, PrivateKey: key}, err
}

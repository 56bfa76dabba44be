package vsphere

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

type providerSettings struct {
	URL      string `salt:"url"`
	Protocol string `salt:"protocol"`
	Port     uint16 `salt:"port"`
	User     string `salt:"user"`
	// Password is the provider's `password`, which gets this name as the files are read. In a
	// machine's settings, `password` is the one for SSH, and must not reach the vCenter.
	Password   string `salt:"vcenter_password"`
	Verify     bool   `salt:"verify_ssl"`
	CAFile     string `salt:"ca_file"`
	Thumbprint string `salt:"ssl_thumbprint"`
	// Salt needs these only to add hosts to a vCenter.
	Hosts value.Value `salt:"esxi_host_user,esxi_host_password,esxi_host_ssl_thumbprint"`
}

// account is all that tells one login from another.
type account struct {
	endpoint       url.URL
	user, password string
	trust          trust
}

// trust says which certificate the vCenter may show. The zero value asks the system's CAs.
type trust struct {
	anything bool
	// authorities is PEM, and thumbprint is as thumbprintOf writes it.
	authorities, thumbprint string
}

func readAccount(provider *value.Map, env cloud.Environment) (a account, err error) {
	s := providerSettings{Verify: true}
	origin, err := translate.Decode(provider, &s)
	if err != nil {
		return a, err
	}
	if s.URL == "" || s.User == "" || s.Password == "" {
		return a, origin.Errorf("url", "a vmware provider needs url, user and password")
	}
	endpoint, err := s.endpoint(origin)
	if err != nil {
		return a, err
	}
	a = account{endpoint: *endpoint, user: s.User, password: s.Password}
	a.trust, err = s.trust(origin, env)
	return a, err
}

// endpoint takes Salt's bare host, or a whole URL.
func (s providerSettings) endpoint(origin translate.Origin) (*url.URL, error) {
	if s.Protocol != "" && s.Protocol != "https" && s.Protocol != "http" {
		return nil, origin.Errorf("protocol", "protocol must be https or http")
	}
	text := strings.TrimSpace(s.URL)
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = cmp.Or(s.Protocol, "https") + "://" + text
	}
	endpoint, err := translate.Endpoint(origin, "url", text)
	if err != nil {
		return nil, err
	}
	if endpoint.Port() == "" && s.Port != 0 {
		endpoint.Host = net.JoinHostPort(endpoint.Hostname(), strconv.Itoa(int(s.Port)))
	}
	endpoint.Path = cmp.Or(endpoint.Path, "/sdk")
	return endpoint, nil
}

// trust lets a thumbprint or a CA file overrule verify_ssl: False, which Salt may still need.
func (s providerSettings) trust(origin translate.Origin, env cloud.Environment) (trust, error) {
	switch {
	case s.Thumbprint != "" && s.CAFile != "":
		return trust{}, origin.Errorf("ssl_thumbprint", "set either ssl_thumbprint or ca_file, not both")
	case s.Thumbprint != "":
		sum, err := hex.DecodeString(strings.NewReplacer(":", "", " ", "").Replace(s.Thumbprint))
		if err != nil || len(sum) != sha256.Size {
			return trust{}, origin.Errorf("ssl_thumbprint", "ssl_thumbprint must be the certificate's SHA-256 thumbprint: 32 pairs of hexadecimal digits")
		}
		return trust{thumbprint: thumbprintOf([sha256.Size]byte(sum))}, nil
	case s.CAFile != "":
		path, err := settings.Path(env.ConfigDir, s.CAFile)
		var text string
		if err == nil {
			text, err = plaintext.ReadFile(path)
		}
		if err == nil && !x509.NewCertPool().AppendCertsFromPEM([]byte(text)) {
			err = fmt.Errorf("%s holds no certificate in PEM form", path)
		}
		if err != nil {
			return trust{}, origin.Errorf("ca_file", "ca_file: %v", err)
		}
		return trust{authorities: text}, nil
	}
	return trust{anything: !s.Verify}, nil
}

func thumbprintOf(sum [sha256.Size]byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}

func (t trust) config() *tls.Config {
	config := &tls.Config{InsecureSkipVerify: t.anything || t.thumbprint != ""} //nolint:gosec // As asked, or checked below.
	if t.authorities != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(t.authorities))
	}
	if t.thumbprint != "" {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if thumbprintOf(sha256.Sum256(state.PeerCertificates[0].Raw)) != t.thumbprint {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errors.New("it is not the one that ssl_thumbprint names")}
			}
			return nil
		}
	}
	return config
}

func untrusted(host string, refusal *tls.CertificateVerificationError) error {
	return fmt.Errorf("the certificate of %s is not trusted: %w. In the provider, set ca_file to a file with the vCenter's CA, "+
		"or check this thumbprint on the vCenter itself and set `ssl_thumbprint: %s`",
		host, refusal.Err, thumbprintOf(sha256.Sum256(refusal.UnverifiedCertificates[0].Raw)))
}

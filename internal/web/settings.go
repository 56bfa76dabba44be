package web

import (
	"cmp"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// Settings are what the master's file says of HTTP.
type Settings struct {
	// Port is zero when HTTP is off.
	Port      int    `salt:"http_port"`
	Interface string `salt:"http_interface"`
	// Certificate and Key are the paths of PEM files: both, or neither.
	Certificate string `salt:"http_tls_certificate"`
	Key         string `salt:"http_tls_key"`
	// Clients, unless it is nil, lists the only ones of salt-api's clients that may be used.
	Clients       []string `salt:"netapi_enable_clients"`
	TokenLifetime time.Duration
	// Names are what others call the master's host, the best first.
	Names []string
	// Warnings are about salt-api's own settings, each with its position.
	Warnings []string
}

// ReadSettings picks the settings of HTTP from a master's.
func ReadSettings(master settings.Master) (Settings, error) {
	options, s := master.Options, Settings{}
	tokens := struct {
		Seconds float64 `salt:"token_expire"`
	}{Seconds: (12 * time.Hour).Seconds()}
	if err := cmp.Or(value.Decode(options, &s), value.Decode(options, &tokens)); err != nil {
		return Settings{}, err
	}
	s.Warnings = saltAPIWarnings(options, s.Port != 0)
	s.Interface = cmp.Or(strings.Trim(s.Interface, "[] "), "127.0.0.1")
	switch {
	case s.Port == 0:
		return s, nil
	case s.Port < 0 || s.Port > math.MaxUint16:
		return Settings{}, value.Errorf(options.Pos("http_port"), "http_port must be between 1 and 65535, or 0 for no HTTP")
	case (s.Certificate == "") != (s.Key == ""):
		return Settings{}, value.Errorf(cmp.Or(options.Pos("http_tls_certificate"), options.Pos("http_tls_key")), "set both http_tls_certificate and http_tls_key, or neither")
	case !(tokens.Seconds >= 1 && tokens.Seconds <= (10*365*24*time.Hour).Seconds()):
		return Settings{}, value.Errorf(options.Pos("token_expire"), "token_expire must be a number of seconds, between one and ten years")
	}
	s.TokenLifetime = time.Duration(tokens.Seconds * float64(time.Second))
	s.Names = hostNames(master.Advertise, s.Interface)
	if s.Certificate == "" {
		return s, nil
	}
	var certificateErr, keyErr error
	s.Certificate, certificateErr = settings.Path(master.Dir, s.Certificate)
	s.Key, keyErr = settings.Path(master.Dir, s.Key)
	return s, cmp.Or(certificateErr, keyErr)
}

// saltAPIWarnings names what is not read. A block of salt-api's opens no port, since salt-api may
// still be using it, and its users would be others.
func saltAPIWarnings(options *value.Map, serving bool) (warnings []string) {
	warn := func(name, advice string) {
		if given, ok := options.Get(name); ok && value.Truthy(given) {
			warnings = append(warnings, value.Errorf(options.Pos(name), "%s has no effect: %s", name, advice).Error())
		}
	}
	for _, name := range []string{"rest_cherrypy", "rest_tornado", "rest_wsgi"} {
		warn(name, "its port, host, ssl_crt and ssl_key are Natron's http_port, http_interface, http_tls_certificate and http_tls_key")
	}
	if serving {
		warn("external_auth", "logins over HTTP are the credentials of `natron access`")
	}
	return warnings
}

func hostNames(advertise, listenOn string) (names []string) {
	if address, err := netip.ParseAddr(listenOn); err != nil || !address.IsUnspecified() {
		names = append(names, listenOn)
	}
	if address, err := settings.HostPort(advertise, settings.DefaultBusPort); err == nil {
		host, _, _ := net.SplitHostPort(address)
		names = append(names, host)
	}
	hostName, _ := os.Hostname()
	return slices.DeleteFunc(append(names, hostName, "localhost", "127.0.0.1", "::1"), func(name string) bool { return name == "" })
}

// TLS reports whether the server speaks HTTPS.
func (s Settings) TLS() bool { return s.Certificate != "" || !isLoopback(s.Interface) }

// URL is where the server is reached, with no slash at its end.
func (s Settings) URL() string {
	scheme := "http://"
	if s.TLS() {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(s.Names[0], strconv.Itoa(s.Port))
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

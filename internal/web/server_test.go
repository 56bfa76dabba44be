package web

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
)

func write(dir, name string, text []byte) {
	if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
		panic(err)
	}
}

func read(dir, text string) (Settings, error) {
	write(dir, "master", []byte("root_dir: .\n"+text))
	return ReadSettings(testenv.Must(settings.LoadMaster(dir)))
}

func newCA(t *testing.T) *keys.CA {
	dir := filepath.Join(t.TempDir(), "secrets")
	if err := keys.CreateSecrets(dir); err != nil {
		t.Fatal(err)
	}
	return testenv.Must(keys.LoadSecrets(dir)).CA
}

func listen() (listener net.Listener, port int) {
	listener = testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func onFreePort(dir, text string) Settings {
	listener, port := listen()
	listener.Close()
	return testenv.Must(read(dir, fmt.Sprintf("http_port: %d\n%s", port, text)))
}

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "http://127.0.0.1:8000",
		"http_interface: '[::1]'":   "http://[::1]:8000",
		"http_interface: 192.0.2.1": "https://192.0.2.1:8000",
		"http_interface: 0.0.0.0\nadvertise: m.example:4000": "https://m.example:8000",
		"http_tls_certificate: a\nhttp_tls_key: b":           "https://127.0.0.1:8000",
	} {
		if got := testenv.Must(read(t.TempDir(), "http_port: 8000\n"+text)).URL(); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestBadSettingsAndSaltsOwnAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"http_port: 70000":              "master:2: http_port must be",
		"http_port: 1\nhttp_tls_key: k": "master:3: set both",
		"http_port: 1\ntoken_expire: 0": "master:3: token_expire must be",
	} {
		_, err := read(t.TempDir(), text)
		testenv.WantText(t, fmt.Sprint(err), want)
	}
	salts := testenv.Must(read(t.TempDir(), "rest_cherrypy: {port: 8000}"))
	testenv.WantText(t, fmt.Sprint(salts.Port, salts.Warnings), "0 [", "master:2: rest_cherrypy has no effect", "http_port")
}

func TestAPortInUseIsNamed(t *testing.T) {
	listener, port := listen()
	defer listener.Close()
	_, err := Serve(testenv.Must(read(t.TempDir(), fmt.Sprint("http_port: ", port))), newCA(t), http.NewServeMux(), zap.NewNop())
	testenv.WantText(t, fmt.Sprint(err), listener.Addr().String(), "in use", "http_port")
}

func TestWithoutFilesTheCertificateIsTheCAs(t *testing.T) {
	ca := newCA(t)
	source := testenv.Must(onFreePort(t.TempDir(), "http_interface: 0.0.0.0\nadvertise: m.example").certificates(ca, zap.NewNop()))
	leaf := testenv.Must(x509.ParseCertificate(testenv.Must(source(nil)).Certificate[0]))
	if _, err := leaf.Verify(x509.VerifyOptions{DNSName: "m.example", Roots: rootsOf(ca)}); err != nil {
		t.Error(err)
	}
}

func rootsOf(ca *keys.CA) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.PEM())
	return roots
}

func TestARenewedCertificateIsServedOnceItIsWhole(t *testing.T) {
	t.Parallel()
	dir, old, renewed := t.TempDir(), newCA(t), newCA(t)
	s := onFreePort(dir, "http_tls_certificate: chain.pem\nhttp_tls_key: key.pem")
	_, err := Serve(s, nil, http.NewServeMux(), zap.NewNop())
	testenv.WantText(t, fmt.Sprint(err), "http_tls_certificate", "no such file")
	chain, key, _ := old.NodeCertificate([]string{"127.0.0.1"})
	write(dir, "chain.pem", chain)
	write(dir, "key.pem", key)
	defer testenv.Must(Serve(s, nil, http.NewServeMux(), zap.NewNop()))()
	trusted := func(ca *keys.CA) bool {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: rootsOf(ca)}, DisableKeepAlives: true}}
		response, err := client.Get(s.URL() + "/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	chain, key, _ = renewed.NodeCertificate([]string{"127.0.0.1"})
	write(dir, "chain.pem", chain)
	time.Sleep(certificateAge)
	if !trusted(old) {
		t.Error("half a renewal ended the old certificate")
	}
	write(dir, "key.pem", key)
	testenv.Eventually(t, "the new certificate is served", func() bool { return trusted(renewed) })
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	s, mux, ended := onFreePort(t.TempDir(), ""), http.NewServeMux(), make(chan error, 1)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for i := 0; i < 256 && err == nil; i++ {
			_, err = io.WriteString(w, strings.Repeat("x", 1<<20))
		}
		ended <- err
	})
	defer testenv.Must(serve(s, newCA(t), mux, zap.NewNop(), 500*time.Millisecond))()
	response, err := http.Get(s.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := <-ended; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the answer ended with %v", err)
	}
}

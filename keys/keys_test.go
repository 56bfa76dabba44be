package keys

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
)

func newSecrets(t *testing.T) (*Secrets, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "secrets")
	if err := CreateSecrets(dir); err != nil {
		t.Fatal(err)
	}
	secrets, err := LoadSecrets(dir)
	if err != nil {
		t.Fatal(err)
	}
	return secrets, dir
}

// verifyAt checks a master's certificate as a client whose clock says now would.
func verifyAt(t *testing.T, pinned *CA, certificate *tls.Certificate, now time.Time) error {
	t.Helper()
	leaf, err := x509.ParseCertificate(certificate.Certificate[0])
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pinned.PEM())
	return bus.ClientTLS(roots, func() time.Time { return now }).VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}})
}

func TestBoardWithNoClockTrustsItsMasterAndNoOther(t *testing.T) {
	ours, _ := newSecrets(t)
	theirs, _ := newSecrets(t)
	certificate, err := ours.CA.ServerCertificates(nil, time.Now)(nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := verifyAt(t, ours.CA, certificate, time.Unix(0, 0)); err != nil {
		t.Errorf("in 1970: %v", err)
	}
	if verifyAt(t, theirs.CA, certificate, time.Unix(0, 0)) == nil || verifyAt(t, theirs.CA, certificate, time.Now()) == nil {
		t.Error("another master's certificate was accepted")
	}
	if verifyAt(t, ours.CA, certificate, time.Now().AddDate(2, 0, 0)) == nil {
		t.Error("an expired certificate was accepted")
	}
}

func TestLongRunningMasterRenewsItsCertificate(t *testing.T) {
	secrets, _ := newSecrets(t)
	now := time.Now()
	source := secrets.CA.ServerCertificates([]string{"127.0.0.1"}, func() time.Time { return now })
	for range 40 {
		certificate, err := source(nil)
		if err == nil {
			err = verifyAt(t, secrets.CA, certificate, now.AddDate(0, 3, 0))
		}
		if err != nil {
			t.Fatalf("at %v: %v", now, err)
		}
		now = now.AddDate(0, 1, 0)
	}
}

func TestSealedDataOpensOnlyWithItsInstallationAndLabel(t *testing.T) {
	ours, dir := newSecrets(t)
	theirs, _ := newSecrets(t)
	sealed := ours.Seal([]byte("hunter2"), "web1")
	reloaded, _ := LoadSecrets(dir)
	if plain, err := reloaded.Open(sealed, "web1"); string(plain) != "hunter2" || bytes.Contains(sealed, plain) {
		t.Errorf("opened %q, %v", plain, err)
	}
	if _, err := ours.Open(sealed, "web2"); err == nil {
		t.Error("it opened for another machine")
	}
	if _, err := theirs.Open(sealed, "web1"); err == nil {
		t.Error("it opened for another installation")
	}
}

func TestSecretsAreReadableOnlyByTheirOwner(t *testing.T) {
	_, dir := newSecrets(t)
	paths, _ := filepath.Glob(dir + "/*")
	for _, path := range append(paths, dir) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestIDsThatCouldEscapeOrMatchOthersAreRefused(t *testing.T) {
	for _, id := range []string{"", "..", ".hidden", "-rf", "a/b", "a b", "web*", "a,b", "a\n", "a\x00", "\xff", "$(x)", strings.Repeat("a", 254)} {
		if CheckID(id) == nil {
			t.Errorf("%q passed", id)
		}
	}
	for _, id := range []string{"web1.example.com", "db_01", "10.0.0.1", "café", strings.Repeat("a", 253)} {
		if err := CheckID(id); err != nil {
			t.Error(err)
		}
	}
}

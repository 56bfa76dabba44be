package deploy_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func withKnownHosts(t *testing.T, to deploy.Target, lines ...string) deploy.Target {
	file := filepath.Join(t.TempDir(), "known_hosts")
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\r\n")+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	to.HostKeys, to.KnownHostsFiles, to.FirstUse = nil, []string{file + ".missing", file}, true
	to.OnHostKey = func(_ ssh.PublicKey, firstUse bool) error {
		if firstUse {
			return errors.New("taken on first use")
		}
		return nil
	}
	return to
}

func expectNoCredentialSeen(t *testing.T, machine *testhost.Host) {
	t.Helper()
	if log := machine.Console(); strings.Contains(log, "Accepted") || strings.Contains(log, "Failed") || strings.Contains(log, "authenticating user") {
		t.Errorf("the server saw a login:\n%s", log)
	}
}

func TestWrongHostKeyStopsBeforeAnyCredentialIsSent(t *testing.T) {
	machine := start(t, testhost.Options{})
	other := strangerKey().PublicKey()
	to := target(machine, "ops")
	to.Password, to.HostKeys, to.FirstUse, to.LoginTimeout, to.ConnectTimeout = testhost.Password, []ssh.PublicKey{other}, true, time.Hour, time.Hour
	connectFails(t, to, deploy.ErrHostKey, ssh.FingerprintSHA256(other), ssh.FingerprintSHA256(machine.HostKey))
	to.MismatchGrace = time.Second / 2
	connectFails(t, to, deploy.ErrHostKey, "does not match")

	connectFails(t, withKnownHosts(t, to, "# hosts", machine.Addr+" "+authorizedLine(other)), deploy.ErrHostKey, "known_hosts:2", "known_hosts_file")
	revoked := withKnownHosts(t, to, machine.Addr+" "+authorizedLine(machine.HostKey), "@revoked * "+authorizedLine(machine.HostKey))
	revoked.MismatchGrace = time.Hour
	connectFails(t, revoked, deploy.ErrHostKey, "revoked", "known_hosts:2")

	to.HostKeys, to.FirstUse = nil, false
	connectFails(t, to, deploy.ErrHostKey, "no host key is on file", "first-use")
	expectNoCredentialSeen(t, machine)
}

func TestFirstUseIsPinnedBeforeAnyCredentialIsSent(t *testing.T) {
	machine := start(t, testhost.Options{})
	to := target(machine, "nobody-here", "ops")
	cannotPin := errors.New("the disk is full")
	to.HostKeys, to.FirstUse = nil, true
	to.OnHostKey = func(ssh.PublicKey, bool) error { return cannotPin }
	connectFails(t, to, cannotPin)
	expectNoCredentialSeen(t, machine)

	var pinned []string
	to.OnHostKey = func(key ssh.PublicKey, firstUse bool) error {
		pinned = append(pinned, fmt.Sprint(authorizedLine(key), firstUse))
		return nil
	}
	connect(t, to)
	if len(pinned) != 1 || pinned[0] != fmt.Sprint(authorizedLine(machine.HostKey), true) {
		t.Errorf("pinned %q", pinned)
	}
}

func TestOnlyTheKeyTypesOnFileAreRequested(t *testing.T) {
	machine := start(t, testhost.Options{Setup: `ssh-keygen -q -N '' -t rsa -b 2048 -f /etc/ssh/ssh_host_rsa_key
		ssh-keygen -q -N '' -t ecdsa -f /etc/ssh/ssh_host_ecdsa_key` + "\n" + sshdConfig("Port 22", "Port 2222")})
	for _, kind := range []string{"rsa", "ecdsa", "ed25519"} {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(machine.Run(t, "cat /etc/ssh/ssh_host_"+kind+"_key.pub")))
		if err != nil {
			t.Fatal(err)
		}
		to := target(machine)
		to.HostKeys = []ssh.PublicKey{key}
		connect(t, to)
		to.Port = 2222
		connect(t, withKnownHosts(t, to,
			machine.Addr+" "+authorizedLine(strangerKey().PublicKey()),
			knownhosts.HashHostname("["+machine.Addr+"]:2222")+" "+authorizedLine(key)))
	}
}

func TestPinnedKeyOfATypeThatTheHostLacksIsAMismatch(t *testing.T) {
	machine := start(t, testhost.Options{})
	ecdsa, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(machine.Run(t, "ssh-keygen -q -N '' -t ecdsa -f /tmp/key; cat /tmp/key.pub")))
	to := target(machine)
	to.HostKeys, to.ConnectTimeout = []ssh.PublicKey{ecdsa}, time.Hour
	connectFails(t, to, deploy.ErrHostKey, "other types")
}

func TestHostCertificateIsCheckedAgainstItsAuthority(t *testing.T) {
	authority := strangerKey()
	hostKey, hostKeyPEM := newKey()
	certificate := &ssh.Certificate{Key: hostKey.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"web1.test"}, ValidBefore: ssh.CertTimeInfinity}
	if err := certificate.SignCert(rand.Reader, authority); err != nil {
		t.Fatal(err)
	}
	machine := start(t, testhost.Options{HostKey: hostKeyPEM,
		Setup: fmt.Sprintf("echo '%s' >/etc/ssh/cert.pub\n", authorizedLine(certificate)) + sshdConfig("HostCertificate /etc/ssh/cert.pub")})
	to := target(machine)
	to.Host = "web1.test"
	to.Dial = func(_ context.Context, network, _ string) (net.Conn, error) {
		return net.Dial(network, machine.Addr+":22")
	}
	host := connect(t, withKnownHosts(t, to, "@cert-authority *.test "+authorizedLine(authority.PublicKey())))
	if authorizedLine(host.HostKey) != authorizedLine(hostKey.PublicKey()) {
		t.Errorf("the key to pin is %s", authorizedLine(host.HostKey))
	}
	stranger := "@cert-authority *.test " + authorizedLine(strangerKey().PublicKey())
	connectFails(t, withKnownHosts(t, to, stranger), deploy.ErrHostKey)
	connect(t, withKnownHosts(t, to, stranger, "web1.test "+authorizedLine(hostKey.PublicKey())))
}

func TestImagesOwnKeyIsWaitedOutAndNeverAccepted(t *testing.T) {
	machine := start(t, testhost.Options{})
	seeded, seededPEM := newKey()
	to := target(machine)
	to.HostKeys, to.MismatchGrace = []ssh.PublicKey{seeded.PublicKey()}, time.Minute
	to.Progress = func(string) {
		expectNoCredentialSeen(t, machine)
		machine.Run(t, fmt.Sprintf("rm /etc/ssh/ssh_host_ed25519_key.pub; echo '%s' >/etc/ssh/ssh_host_ed25519_key", seededPEM))
	}
	if host := connect(t, to); authorizedLine(host.HostKey) != authorizedLine(seeded.PublicKey()) {
		t.Errorf("accepted %s", authorizedLine(host.HostKey))
	}
}

func TestReplacedHostKeyServesTheNextConnection(t *testing.T) {
	for name, setup := range map[string]string{
		"keys read for each connection": "",
		// With -r the listener keeps its keys, as it does from OpenSSH 9.8 on.
		"keys kept by the listener": "echo SSHD_OPTS=-r >/etc/default/ssh",
	} {
		t.Run(name, func(t *testing.T) {
			machine := start(t, testhost.Options{Kind: testhost.Systemd, Setup: setup})
			to := target(machine, "admin")
			host := connect(t, to)
			key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))
			fresh := testenv.Must(ssh.NewSignerFromKey(key))
			expectError(t, connect(t, target(machine, "plain")).ReplaceHostKey(t.Context(), key), deploy.ErrPrivilege, "sudo")
			if err := host.ReplaceHostKey(t.Context(), key); err != nil {
				t.Fatal(err)
			}
			connectFails(t, to, deploy.ErrHostKey)
			to.HostKeys = []ssh.PublicKey{fresh.PublicKey()}
			connect(t, to)
			want := "600\n" + authorizedLine(fresh.PublicKey()) + "\n"
			if got, err := host.Run(t.Context(), deploy.Command{Script: "cd /etc/ssh; stat -c %a ssh_host_ed25519_key; cat ssh_host_ed25519_key.pub"}); got != want || err != nil {
				t.Errorf("over the old connection: %q, %v", got, err)
			}
		})
	}
}

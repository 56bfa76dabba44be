package deploy_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testhost"
)

// serveAgent starts an agent that holds some useless keys, then the given ones in PEM form.
func serveAgent(t *testing.T, useless int, keys ...[]byte) string {
	ring := agent.NewKeyring()
	for range useless {
		_, private, _ := ed25519.GenerateKey(nil)
		_ = ring.Add(agent.AddedKey{PrivateKey: private})
	}
	for _, key := range keys {
		_ = ring.Add(agent.AddedKey{PrivateKey: must(ssh.ParseRawPrivateKey(key))})
	}
	listener := must(net.Listen("unix", filepath.Join(t.TempDir(), "a")))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
	return listener.Addr().String()
}

func TestConnectLogsInOnceAndDescribesTheHost(t *testing.T) {
	machine := start(t, testhost.Options{})
	host := connect(t, target(machine, "ops"))
	install(t, host, "web1")
	if host.Arch != arch.AMD64 || host.ArchError != nil || host.User != "ops" || host.Privileged || host.Existing != nil ||
		host.ClientAddress != testhost.Gateway || authorizedLine(host.HostKey) != authorizedLine(machine.HostKey) {
		t.Errorf("got %+v", host)
	}
	if logins := strings.Count(machine.Console(), "Accepted "); logins != 1 {
		t.Errorf("%d logins:\n%s", logins, machine.Console())
	}
}

func TestNoCredentialIsRefusedWithoutDialling(t *testing.T) {
	dial := func(context.Context, string, string) (net.Conn, error) {
		t.Error("dialled")
		return nil, net.ErrClosed
	}
	connectFails(t, deploy.Target{Host: "127.0.0.1", Dial: dial}, deploy.ErrLoginRefused, "key_filename", "password", "ssh_agent")
	connectFails(t, deploy.Target{Host: "127.0.0.1", Dial: dial, AgentSocket: serveAgent(t, 0), LoginTimeout: time.Hour}, deploy.ErrLoginRefused, "holds no keys", "ssh-add")
	connectFails(t, deploy.Target{Host: "127.0.0.1", Dial: dial, AgentSocket: filepath.Join(t.TempDir(), "gone")}, deploy.ErrLoginRefused, "agent cannot be used", "gone")
}

func TestLoginIsRetriedUntilTheKeyIsInstalled(t *testing.T) {
	machine := start(t, testhost.Options{})
	late := strangerKey()
	to := target(machine)
	to.Signers, to.LoginTimeout = []ssh.Signer{late}, time.Minute
	var notes []string
	to.Progress = func(note string) {
		notes = append(notes, note)
		machine.Run(t, fmt.Sprintf("echo '%s' >>/root/.ssh/authorized_keys", authorizedLine(late.PublicKey())))
	}
	connect(t, to)
	if !slices.Equal(notes, []string{"login refused, trying again"}) {
		t.Errorf("notes: %q", notes)
	}
}

func TestRefusedLoginNamesUserMethodsAndKey(t *testing.T) {
	to := target(start(t, testhost.Options{}), "ubuntu", "admin")
	to.Signers, to.LoginTimeout, to.ConnectTimeout = []ssh.Signer{strangerKey()}, time.Second, time.Hour
	connectFails(t, to, deploy.ErrLoginRefused, "ubuntu or admin", "accepts publickey, password", ssh.FingerprintSHA256(to.Signers[0].PublicKey()), "ssh_username")
}

func TestUsersAreTriedInTurn(t *testing.T) {
	if host := connect(t, target(start(t, testhost.Options{}), "ubuntu", "admin", "root")); host.User != "admin" {
		t.Errorf("logged in as %s", host.User)
	}
}

func TestKeysThatArriveBetweenTwoUsersAreNotMissed(t *testing.T) {
	machine := start(t, testhost.Options{Setup: `mv /home/admin/.ssh /home/admin/later
		sed -i 's|^|command="echo Please login as the user admin" |' /root/.ssh/authorized_keys`})
	to := target(machine, "admin", "root")
	dials := 0
	to.Dial = func(_ context.Context, network, address string) (net.Conn, error) {
		if dials++; dials == 2 {
			machine.Run(t, "mv /home/admin/later /home/admin/.ssh")
		}
		return net.Dial(network, address)
	}
	connect(t, to)
}

func TestWrongPasswordIsSentTwiceAtMost(t *testing.T) {
	machine := start(t, testhost.Options{Setup: sshdConfig("KbdInteractiveAuthentication yes")})
	to := target(machine, "ops")
	to.Signers, to.Password, to.LoginTimeout = []ssh.Signer{strangerKey()}, "not-the-password", 2*time.Second
	connectFails(t, to, deploy.ErrLoginRefused, "a password")
	log := machine.Console()
	if sent := strings.Count(log, "Failed password") + strings.Count(log, "PAM: Authentication failure"); sent != 2 {
		t.Errorf("the password was sent %d times:\n%s", sent, log)
	}
}

func TestPasswordSetWhileBootingIsTriedAgain(t *testing.T) {
	machine := start(t, testhost.Options{})
	to := target(machine, "plain")
	to.Signers, to.Password, to.LoginTimeout = nil, "set-later", time.Second
	to.Progress = func(string) { machine.Run(t, "echo plain:set-later | chpasswd") }
	connect(t, to)
}

func TestManyAgentKeysDoNotExhaustMaxAuthTries(t *testing.T) {
	good, goodPEM := newKey()
	for _, kind := range []testhost.Kind{testhost.OpenSSH, testhost.Busybox} {
		t.Run(string(kind), func(t *testing.T) {
			machine := start(t, testhost.Options{Kind: kind, Setup: fmt.Sprintf("echo '%s' >>/root/.ssh/authorized_keys", authorizedLine(good.PublicKey()))})
			to := target(machine)
			to.AgentSocket = serveAgent(t, 20)
			connect(t, to)
			to.Signers, to.Password = nil, testhost.Password
			connect(t, to)
			to.Password, to.AgentSocket = "", serveAgent(t, 20, goodPEM)
			connect(t, to)
			to.AgentSocket = serveAgent(t, 20)
			connectFails(t, to, deploy.ErrLoginRefused, "20 keys from the SSH agent")
		})
	}
}

func TestServerMayDemandPasswordAndKeyInAnyOrder(t *testing.T) {
	to := target(start(t, testhost.Options{Setup: sshdConfig("AuthenticationMethods password,publickey")}))
	connectFails(t, to, deploy.ErrLoginRefused, "accepts password")
	to.Password = testhost.Password
	connect(t, to)
}

func TestRSAKeySignsWithSHA2(t *testing.T) {
	key := must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 2048))))
	to := target(start(t, testhost.Options{AuthorizedKeys: []string{authorizedLine(key.PublicKey())}, Setup: sshdConfig("PubkeyAcceptedAlgorithms rsa-sha2-512,rsa-sha2-256")}))
	to.Signers = []ssh.Signer{key}
	connect(t, to)
}

func TestLoginThatRunsNoCommandsStopsWithTheServersMessage(t *testing.T) {
	force := func(command string) string {
		return fmt.Sprintf(`sed -i 's|^|command="%s" |' /home/plain/.ssh/authorized_keys`, command)
	}
	for name, c := range map[string]struct {
		setup, message string
		password       bool
	}{
		"advice, then a long sleep": {setup: force("echo Please login as the user admin; sleep 600"), message: "Please login as the user admin"},
		"advice and status 0":       {setup: force("echo use another account; exit 0"), message: "use another account"},
		"echoes the command":        {setup: force("echo denied: $SSH_ORIGINAL_COMMAND"), message: "denied: (the command)"},
		"no shell":                  {setup: "usermod -s /usr/sbin/nologin plain", message: "currently not available"},
		"expired, by key":           {setup: "chage -d 0 plain", message: "expired"},
		"expired, interactive": {setup: "chage -d 0 plain\n" + sshdConfig("PasswordAuthentication no", "KbdInteractiveAuthentication yes"),
			message: "Current password", password: true},
	} {
		t.Run(name, func(t *testing.T) {
			to := target(start(t, testhost.Options{Setup: c.setup}), "plain")
			to.LoginTimeout, to.ConnectTimeout = time.Hour, time.Hour
			to.Progress = func(note string) { t.Fatalf("retrying: %s", note) }
			if c.password {
				to.Signers, to.Password = nil, testhost.Password
			}
			connectFails(t, to, deploy.ErrLoginRefused, c.message)
			to.Users = []string{"plain", "admin"}
			connect(t, to)
		})
	}
}

func TestNoisyLoginShellDoesNotDisturb(t *testing.T) {
	machine := start(t, testhost.Options{Setup: `echo 'echo system SunOS sparc; echo noise >&2; head -c 200000 /dev/zero; printf "no line end"' >/home/admin/.bashrc`})
	host := connect(t, target(machine, "admin"))
	install(t, host, "web1")
	if output, err := host.Run(t.Context(), deploy.Command{Script: "echo quiet"}); output != "quiet\n" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestHostWithoutAMinionSaysSo(t *testing.T) {
	for uname, words := range map[string][]string{"Linux armv6l": {"armv6l", "armv7"}, "FreeBSD amd64": {"FreeBSD", "only on Linux"}} {
		t.Run(uname, func(t *testing.T) {
			machine := start(t, testhost.Options{Setup: fmt.Sprintf("printf '#!/bin/sh\\necho %s\\n' >/usr/bin/uname", uname)})
			host := connect(t, target(machine))
			expectError(t, host.ArchError, nil, words...)
			_, err := host.Install(t.Context(), newMinion(t, "web1", arch.AMD64).Minion)
			expectError(t, err, host.ArchError)
		})
	}
}

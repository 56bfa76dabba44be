package deploy

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/process"
)

// hostKeyPath is where cloud-init puts a seeded ed25519 key.
const hostKeyPath = "/etc/ssh/ssh_host_ed25519_key"

// ErrNotOpenSSH means that the host has no key where OpenSSH keeps it.
var ErrNotOpenSSH = errors.New("the SSH server is not OpenSSH")

// reloadScript sends SIGHUP to the listening sshd that this very session descends from.
// That leaves open connections alone.
const reloadScript = `pid=$$
while [ "$pid" -gt 0 ]; do
	case $(tr '\0' ' ' </proc/$pid/cmdline) in sshd*"[listener]"*) kill -HUP $pid; exit ;; esac
	pid=$(sed -n 's/^PPid:[^0-9]*//p' /proc/$pid/status)
done
`

// ReplaceHostKey makes an ed25519 key the OpenSSH server's own, in place of one seeded through user
// data. It returns once a new connection is shown that key. This connection stays open.
func (h *Host) ReplaceHostKey(ctx context.Context, key ed25519.PrivateKey) error {
	private, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return err
	}
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return err
	}
	if !h.Privileged {
		return &failure{kind: ErrPrivilege, cause: "only root can replace the host key, and " + h.User + " is not",
			next: "set sudo: True, or log in as root with ssh_username"}
	}
	if outcome, err := h.run(ctx, job{what: "looking for the host key", script: "test -e " + hostKeyPath}); err != nil {
		return err
	} else if outcome.status != 0 {
		return ErrNotOpenSSH
	}
	if err := h.Upload(ctx, bytes.NewReader(pem.EncodeToMemory(private)), hostKeyPath, 0o600); err != nil {
		return err
	}
	// The old key is about to be forgotten, so the new one must outlast a power cut.
	line := bytes.TrimSpace(ssh.MarshalAuthorizedKey(public))
	script := fmt.Sprintf("echo '%s' >%[2]s.pub && { sync %[2]s %[2]s.pub /etc/ssh || sync; }", line, hostKeyPath)
	if outcome, err := h.run(ctx, job{what: "storing the host key", script: script, limit: installLimit}); err != nil {
		return err
	} else if outcome.status != 0 {
		return h.commandFailure(hostKeyPath+".pub cannot be written", outcome, "check the free space on the host")
	}

	// Up to 9.7, OpenSSH reads its keys for each connection. Later versions keep them in the listener.
	if h.showsKey(ctx, public) {
		return nil
	}
	reload, err := h.run(ctx, job{what: "reloading sshd", script: reloadScript})
	for pause := 50 * time.Millisecond; err == nil && pause < h.target.StallTimeout; pause *= 2 {
		if err = process.Sleep(ctx, pause); err == nil && h.showsKey(ctx, public) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return h.commandFailure("the SSH server does not use the new key in "+hostKeyPath, reload, "check the HostKey lines in its sshd_config")
}

// showsKey opens a connection as far as the host key. It does not log in.
func (h *Host) showsKey(ctx context.Context, key ssh.PublicKey) bool {
	errShown := errors.New("the key was shown")
	target := h.target
	target.HostKeys = []ssh.PublicKey{key}
	target.OnHostKey = func(ssh.PublicKey, bool) error { return errShown }
	c := &connector{target: target, trust: &hostTrust{target: target, pinned: target.HostKeys}}
	_, _, err := c.handshake(ctx, &login{user: h.User})
	return errors.Is(err, errShown)
}

package testhost

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/sandbox"
	"github.com/natron-fleet/natron/internal/testenv"
)

// Host is a machine that serves SSH on port 22. Its methods may be called from several goroutines.
type Host struct {
	Name string
	// Addr is an IP address that no other host has had.
	Addr string
	// HostKey is the key that the host had when SSH first answered.
	HostKey ssh.PublicKey
	// Signer logs in to every account, and KeyFile holds it.
	Signer  ssh.Signer
	KeyFile string

	kind   Kind
	number int
	dir    string

	mu       sync.Mutex
	contents sandbox.Contents
	running  *session // nil while the host is off
	closed   bool
}

// Start boots a host, waits until SSH answers, and closes it when the test ends.
// It skips the test if hosts cannot run here.
func Start(tb testing.TB, o Options) *Host {
	tb.Helper()
	Need(tb)
	host, err := Launch(o)
	if errors.Is(err, errNoEmulator) {
		testenv.Skip(tb, "%v", err)
	} else if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(host.Close)
	return host
}

// Launch is Start for callers that have no test at hand. They must Close the host.
func Launch(o Options) (*Host, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	o.Kind = cmp.Or(o.Kind, OpenSSH)
	host := &Host{kind: o.Kind}
	if err := host.claimNumber(); err != nil {
		return nil, err
	}
	host.Name = cmp.Or(o.Hostname, cableName(host.number))
	host.Addr = addressOf(host.number).String()
	host.KeyFile = host.path("id_ed25519")
	describe := func() error { return host.describe(o) }
	for _, step := range []func() error{describe, host.makeDisk, host.Boot, host.learnHostKey} {
		if err := step(); err != nil {
			host.Close()
			return nil, fmt.Errorf("starting a %s host: %w", o.Kind, err)
		}
	}
	return host, nil
}

// claimNumber takes the next free folder. Close leaves it there, empty, so no number is used twice.
func (h *Host) claimNumber() error {
	scratch := os.Getenv(scratchVariable)
	taken, err := os.ReadDir(scratch)
	if err != nil {
		return err
	}
	for h.number = len(taken); h.number < maxHosts; h.number++ {
		h.dir = filepath.Join(scratch, strconv.Itoa(h.number), "host")
		if err := os.Mkdir(filepath.Dir(h.dir), 0o700); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		return os.Mkdir(h.dir, 0o700)
	}
	return errors.New("out of addresses for hosts")
}

func (h *Host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *Host) makeDisk() error {
	if err := os.Mkdir(h.path("disk"), 0o755); err != nil {
		return err
	}
	return giveToGuest(h.path("disk"))
}

// learnHostKey reads the key that cloud-init has put in the place of ours.
func (h *Host) learnHostKey() error {
	if h.kind != CloudInit {
		return nil
	}
	keys, err := h.Try(`cd /etc/ssh; for key in ssh_host_ed25519_key ssh_host_*_key; do [ ! -e $key ] || ssh-keygen -yf $key; done`)
	if err != nil {
		return err
	}
	h.HostKey, _, _, _, err = ssh.ParseAuthorizedKey([]byte(keys))
	return err
}

// Console returns what process 1 has printed. On OpenSSH and Busybox hosts that is the SSH server's log.
func (h *Host) Console() string {
	text, _ := os.ReadFile(h.path("console")) // none before the first boot
	return string(text)
}

// Close stops the host for good and frees its disk. A second call does nothing.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.powerOff()
	h.closed = true
	_ = os.RemoveAll(h.dir) // the tmpfs goes with the test process anyway
}

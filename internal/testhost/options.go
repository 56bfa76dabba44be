package testhost

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/sandbox"
)

// Password is every account's password.
const Password = "natron-test-password"

// Kind is a host's operating system. All but Busybox are Debian, with the accounts root, admin
// (sudo without a password), ops (sudo with one) and plain (no sudo). Busybox has only root.
type Kind string

// The kinds of host.
const (
	// OpenSSH runs sshd and no init system.
	OpenSSH Kind = "openssh"
	// Busybox runs dropbear and no init system. It is the only kind for ARM.
	Busybox Kind = "busybox"
	Systemd Kind = "systemd"
	OpenRC  Kind = "openrc"
	// CloudInit is Systemd with cloud-init, which reads Options.UserData and nothing else.
	CloudInit Kind = "cloud-init"
)

// Options describes a host. The zero value is an amd64 OpenSSH host.
type Options struct {
	Kind Kind
	// Arch is "amd64", "arm64" or "armv7".
	Arch string
	// Hostname defaults to a name that no other host has.
	Hostname string
	// Setup is a script that `sh -e` runs as root at the first boot, before the SSH server and
	// the init system start.
	Setup string
	// OnBoot is like Setup, follows it, and runs again at every reboot.
	OnBoot   string
	UserData []byte
	// AuthorizedKeys, unless nil, replaces Host.Signer on every account and turns off password logins.
	AuthorizedKeys []string
	// HostKey is a private key in PEM form that becomes the only host key.
	HostKey []byte
}

//go:embed scripts/boot.sh
var bootScript string

const guestPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// errNoEmulator makes Start skip.
var errNoEmulator = errors.New("ARM hosts need the package qemu-user-static")

// system returns the host's root file system, and the rule that emulates its CPU.
func (o Options) system() (root, binfmt string, err error) {
	if !slices.Contains([]Kind{OpenSSH, Busybox, Systemd, OpenRC, CloudInit}, o.Kind) {
		return "", "", fmt.Errorf("unknown kind of host %q", o.Kind)
	}
	if o.UserData != nil && o.Kind != CloudInit {
		return "", "", fmt.Errorf("a host of kind %s reads no user data: use CloudInit", o.Kind)
	}
	all := cpus()
	i := slices.IndexFunc(all, func(c cpu) bool { return c.name == cmp.Or(o.Arch, "amd64") })
	if i < 0 {
		return "", "", fmt.Errorf("unknown architecture %q: use amd64, arm64 or armv7", o.Arch)
	}
	cpu, recipe := all[i], debianRecipe()
	if o.Kind == Busybox {
		recipe = busyboxRecipe(cpu)
	}
	if cpu.qemu != "" {
		if o.Kind != Busybox {
			return "", "", fmt.Errorf("only Busybox hosts come as %s", cpu.name)
		}
		rule, err := os.ReadFile("/usr/lib/binfmt.d/qemu-" + cpu.qemu + ".conf")
		if err != nil {
			return "", "", errors.Join(errNoEmulator, err)
		}
		binfmt = string(rule)
	}
	cache, err := cacheDir()
	return recipe.path(cache), binfmt, err
}

// newHostKey gives dropbear an ECDSA key. Dropbear 2022.83 offers RSA even when it has no such key,
// and Go's client would choose that over Ed25519.
func newHostKey(kind Kind) ([]byte, error) {
	if kind != Busybox {
		return newKey()
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return encodeKey(key)
}

func newKey() ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return encodeKey(key)
}

// encodeKey writes OpenSSH's own format, which both servers read.
func encodeKey(key any) ([]byte, error) {
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

// makeKeys fills in the host's keys and returns the private host key.
func (h *Host) makeKeys(o Options) ([]byte, error) {
	login, err := newKey()
	if err != nil {
		return nil, err
	}
	if h.Signer, err = ssh.ParsePrivateKey(login); err != nil {
		return nil, err
	}
	if err := os.WriteFile(h.KeyFile, login, 0o600); err != nil {
		return nil, err
	}
	if err := os.WriteFile(h.KeyFile+".pub", ssh.MarshalAuthorizedKey(h.Signer.PublicKey()), 0o600); err != nil {
		return nil, err
	}
	if o.HostKey == nil {
		if o.HostKey, err = newHostKey(o.Kind); err != nil {
			return nil, err
		}
	}
	hostKey, err := ssh.ParseRawPrivateKey(o.HostKey)
	if err != nil {
		return nil, fmt.Errorf("reading Options.HostKey: %w", err)
	}
	signer, err := ssh.NewSignerFromKey(hostKey)
	if err != nil {
		return nil, err
	}
	h.HostKey = signer.PublicKey()
	return encodeKey(hostKey)
}

// describe turns the options into the sandbox that boots the host.
func (h *Host) describe(o Options) error {
	root, binfmt, err := o.system()
	if err != nil {
		return err
	}
	hostKey, err := h.makeKeys(o)
	if err != nil {
		return err
	}
	authorized, passwords := strings.Join(o.AuthorizedKeys, "\n")+"\n", "no"
	if o.AuthorizedKeys == nil {
		authorized, passwords = string(ssh.MarshalAuthorizedKey(h.Signer.PublicKey())), "yes"
	}
	keyType, _, _ := strings.Cut(strings.TrimPrefix(h.HostKey.Type(), "ssh-"), "-")
	const files = "/etc/testhost/"
	h.contents = sandbox.Contents{
		Hostname: h.Name,
		Layers:   []sandbox.Layer{{Source: root, Target: "/"}},
		Disk:     h.path("disk"),
		Binfmt:   binfmt,
		Program:  "/bin/sh",
		Args:     []string{"sh", files + "boot", string(o.Kind)},
		Env:      []string{guestPath, "HOME=/root", "container=natron", "PASSWORDS=" + passwords, "KEY_TYPE=" + keyType},
		Entries: []sandbox.Entry{
			sandbox.File("/etc/hostname", 0o644, h.Name+"\n"),
			sandbox.File("/etc/hosts", 0o644, "127.0.0.1 localhost\n::1 localhost\n"+h.Addr+" "+h.Name+"\n"),
			sandbox.File(files+"boot", 0o600, bootScript),
			sandbox.File(files+"setup", 0o600, o.Setup),
			sandbox.File(files+"on-boot", 0o600, o.OnBoot),
			sandbox.File(files+"authorized_keys", 0o600, authorized),
			sandbox.File(files+"host_key", 0o600, string(hostKey)),
			sandbox.File(files+"host_key.pub", 0o644, string(ssh.MarshalAuthorizedKey(h.HostKey))),
		},
	}
	if o.Kind == CloudInit {
		const seed = "/var/lib/cloud/seed/nocloud/"
		h.contents.Entries = append(h.contents.Entries,
			sandbox.File(seed+"user-data", 0o600, string(o.UserData)),
			sandbox.File(seed+"meta-data", 0o600, fmt.Sprintf("instance-id: %q\nlocal-hostname: %q\n", cableName(h.number), h.Name)))
	}
	return nil
}

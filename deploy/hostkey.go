package deploy

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// errWrongHostKey is the one kind of ErrHostKey that waiting can mend.
var errWrongHostKey = fmt.Errorf("%w: it differs from the one on file", ErrHostKey)

// hostTrust decides whether a server is the host, over all the attempts of one Connect.
type hostTrust struct {
	target Target
	// pinned are the only keys to accept, if there are any. A key accepted on first use joins them.
	pinned []ssh.PublicKey
	// knownHosts checks against the files, and onFile is what they hold for this host.
	knownHosts ssh.HostKeyCallback
	onFile     []knownhosts.KnownKey
	accepted   ssh.PublicKey
}

func newHostTrust(target Target) (*hostTrust, error) {
	trust := &hostTrust{target: target, pinned: target.HostKeys}
	if len(trust.pinned) > 0 {
		return trust, nil
	}
	var files []string
	for _, file := range target.KnownHostsFiles {
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			files = append(files, file)
		}
	}
	var err error
	if trust.knownHosts, err = knownhosts.New(files...); err != nil {
		return nil, &failure{kind: ErrHostKey, cause: "the known hosts cannot be read: " + err.Error(), next: "mend the file, or set known_hosts_file"}
	}
	// The library lists a host's keys only in its complaint about another key.
	nobodys, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	var complaint *knownhosts.KeyError
	if errors.As(trust.lookUp(nobodys), &complaint) {
		trust.onFile = complaint.Want
	}
	return trust, nil
}

func (t *hostTrust) lookUp(key ssh.PublicKey) error {
	// The library insists on a TCP address, which it ignores when it has a name.
	return t.knownHosts(t.target.address(), &net.TCPAddr{}, key)
}

// algorithms asks only for keys that can be checked: a server shows just one of those that it has.
func (t *hostTrust) algorithms() []string {
	var algorithms []string
	for _, key := range t.pinned {
		algorithms = append(algorithms, algorithmsOf(key.Type())...)
	}
	if len(algorithms) > 0 {
		return algorithms
	}
	for _, known := range t.onFile {
		if isAuthority(known) {
			algorithms = append(algorithms, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
				ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
		} else {
			algorithms = append(algorithms, algorithmsOf(known.Key.Type())...)
		}
	}
	if len(algorithms) > 0 {
		return algorithms
	}
	return append([]string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521}, algorithmsOf(ssh.KeyAlgoRSA)...)
}

func algorithmsOf(keyType string) []string {
	if keyType == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	}
	return []string{keyType}
}

// isAuthority reads the line's marker, which the library does not pass on.
func isAuthority(known knownhosts.KnownKey) bool {
	data, _ := os.ReadFile(known.Filename) // It was read a moment ago; at worst the key counts as a plain one.
	lines := bytes.Split(data, []byte("\n"))
	return known.Line <= len(lines) && bytes.HasPrefix(bytes.TrimSpace(lines[known.Line-1]), []byte("@cert-authority"))
}

func (t *hostTrust) check(shown ssh.PublicKey) error {
	key := shown
	if certificate, ok := shown.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	firstUse, err := t.judge(shown, key)
	if err != nil {
		return err
	}
	if t.accepted != nil && sameKey(t.accepted, key) {
		return nil
	}
	if err := t.target.OnHostKey(key, firstUse); err != nil {
		return err
	}
	if t.accepted = key; firstUse {
		t.pinned = []ssh.PublicKey{key}
	}
	return nil
}

// judge takes what the server showed, which may be a certificate, and the plain key in it.
func (t *hostTrust) judge(shown, key ssh.PublicKey) (firstUse bool, err error) {
	if len(t.pinned) > 0 {
		if slices.ContainsFunc(t.pinned, func(pinned ssh.PublicKey) bool { return sameKey(pinned, key) }) {
			return false, nil
		}
		return false, t.mismatch("the key " + describeKey(key))
	}
	plainErr := t.lookUp(key)
	var revoked *knownhosts.RevokedError
	switch {
	case errors.As(plainErr, &revoked):
		return false, &failure{kind: ErrHostKey, next: "give the host a new key",
			cause: fmt.Sprintf("the key of %s, %s, is revoked in %s:%d", t.target.address(), describeKey(key), revoked.Revoked.Filename, revoked.Revoked.Line)}
	case plainErr == nil || t.lookUp(shown) == nil:
		return false, nil
	case len(t.onFile) > 0:
		return false, t.mismatch("the key " + describeKey(key))
	case t.target.FirstUse:
		return true, nil
	}
	return false, &failure{kind: ErrHostKey, cause: fmt.Sprintf("no host key is on file for %s, which shows %s", t.target.address(), describeKey(key)),
		next: "add it to the known_hosts_file, or set ssh_host_key_check: first-use"}
}

func (t *hostTrust) mismatch(shown string) error {
	var expected []string
	next := "check that the address still leads to this machine"
	for _, key := range t.pinned {
		expected = append(expected, describeKey(key))
	}
	for _, known := range t.onFile {
		expected = append(expected, fmt.Sprintf("%s (%s:%d)", describeKey(known.Key), known.Filename, known.Line))
		next = "if the host's key has really changed, remove that line or set known_hosts_file"
	}
	if len(expected) == 0 {
		return &failure{kind: ErrHostKey, cause: t.target.address() + " has " + shown, next: "give the host an ed25519, ECDSA or RSA key"}
	}
	return &failure{kind: errWrongHostKey, next: next,
		cause: fmt.Sprintf("the host key does not match, so no credential was sent: %s has %s, not %s", t.target.address(), shown, strings.Join(expected, " or "))}
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func describeKey(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

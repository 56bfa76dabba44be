package deploy

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// The kinds of failure, for errors.Is. A cancelled context gives the context's own error.
var (
	// ErrUnreachable means that no SSH server answered in time.
	ErrUnreachable = errors.New("host unreachable")
	// ErrLoginRefused means that the server took no credential, or lets the user run no commands.
	ErrLoginRefused = errors.New("login refused")
	// ErrHostKey means that the host's key is wrong, revoked or unknown. No credential was sent.
	ErrHostKey = errors.New("host key not accepted")
	// ErrGateway means that a gateway refused the login or the tunnel, or that its own key is wrong.
	ErrGateway = errors.New("gateway unusable")
	// ErrPrivilege means that root was needed and sudo did not give it.
	ErrPrivilege = errors.New("no root privileges")
	// ErrConnectionLost means that the connection broke or stalled, or the host is going down.
	// Connecting again and repeating the step may well work.
	ErrConnectionLost = errors.New("connection lost")
	// ErrCommandFailed means that a command ran on the host and failed, or ran out of time.
	ErrCommandFailed = errors.New("remote command failed")
	// ErrCloudInitBusy means that cloud-init was still running at the limit. The Host remains usable.
	ErrCloudInitBusy = errors.New("cloud-init still running")
)

const (
	quotedLines = 8
	quotedBytes = 1000
)

// A failure reads "cause (the host said: lines); next step".
type failure struct {
	kind  error
	cause string
	// said is the result of quote.
	said string
	next string
}

func (f *failure) Error() string {
	if f.said == "" {
		return f.cause + "; " + f.next
	}
	return f.cause + " (the host said: " + f.said + "); " + f.next
}

func (f *failure) Unwrap() error { return f.kind }

// quote makes the end of a host's output fit for an error: one short line, without secrets or
// control characters.
func quote(output string, secrets ...string) string {
	lines := strings.FieldsFunc(redact(output, secrets), func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines {
		lines[i] = evenOut(line)
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	// A secret that was printed with other spacing is found only now.
	text := redact(strings.Join(lines[max(0, len(lines)-quotedLines):], " | "), secrets)
	if len(text) > quotedBytes {
		text = "..." + text[len(text)-quotedBytes:]
	}
	return strings.ToValidUTF8(text, "")
}

// evenOut leaves one space between words, and no control characters.
func evenOut(line string) string {
	return strings.Join(strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func redact(text string, secrets []string) string {
	// The longest goes first, or a secret inside another would leave the rest of that one showing.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

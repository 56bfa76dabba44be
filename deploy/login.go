package deploy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	methodKey         = "publickey"
	methodPassword    = "password"
	methodInteractive = "keyboard-interactive"
)

var errNoMoreCredentials = errors.New("every credential was refused")

// A credential is a key, or the password when signer is nil.
type credential struct {
	signer ssh.Signer
}

// A login offers one user's credentials one at a time. Servers hang up after a few refusals
// (MaxAuthTries), so it keeps its place from one connection to the next.
type login struct {
	user     string
	password string
	queue    []credential
	// preferInteractive picks the method for the password where the server has both.
	preferInteractive bool

	link *link
	// pending is the credential that awaits its answer, and answered counts this connection's answers.
	pending  *credential
	answered int

	passwordSent bool
	// accepted lists the methods that the server takes.
	accepted []string
	// said collects the server's banners and prompts.
	said string
	// needsPerson is set when the server asks for more than the password.
	needsPerson bool
}

func (l *login) configure(config *ssh.ClientConfig, link *link) {
	l.link, l.pending, l.answered, l.said = link, nil, 0, ""
	config.User = l.user
	config.AuthCallback = l.next
	config.BannerCallback = func(message string) error {
		l.hear(message)
		return nil
	}
}

func (l *login) hear(message string) {
	l.said += message + "\n"
	l.said = l.said[max(0, len(l.said)-4*quotedBytes):]
}

func (l *login) next(server *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	if err := l.link.ended(); err != nil {
		return nil, err
	}
	if l.pending != nil {
		l.answered++
	}
	l.pending, l.accepted = nil, server.AllowedMethods
	// A server that wants two methods in turn may come to a credential that it had no use for before.
	for i := 0; i < len(l.queue) && !l.needsPerson; i++ {
		offer := l.queue[i]
		method := l.method(offer, server)
		if method == nil {
			continue
		}
		if l.pending = &offer; offer.signer != nil {
			l.queue = slices.Delete(l.queue, i, i+1)
		}
		return method, nil
	}
	return nil, errNoMoreCredentials
}

// method returns nil if the server has no use for the credential now.
func (l *login) method(offer credential, server *ssh.ClientAuthContext) ssh.AuthMethod {
	if offer.signer != nil {
		if slices.Contains(server.AllowedMethods, methodKey) {
			return ssh.PublicKeys(offer.signer)
		}
		return nil
	}
	untried := func(method string) bool {
		return slices.Contains(server.AllowedMethods, method) && !slices.Contains(server.TriedMethods, method)
	}
	switch {
	case l.passwordSent:
		return nil
	case untried(methodInteractive) && (l.preferInteractive || !untried(methodPassword)):
		return ssh.KeyboardInteractive(l.answer)
	case untried(methodPassword):
		l.passwordSent = true
		return ssh.Password(l.password)
	}
	return nil
}

// answer gives the password to the first hidden prompt. Any other prompt is for a new password or a second factor.
func (l *login) answer(_, instruction string, questions []string, echoes []bool) ([]string, error) {
	l.hear(instruction)
	if len(questions) == 0 {
		return nil, nil
	}
	if l.passwordSent || len(questions) > 1 || echoes[0] {
		l.hear(strings.Join(questions, "\n"))
		l.needsPerson = true
		return nil, errNoMoreCredentials
	}
	l.passwordSent = true
	return []string{l.password}, nil
}

// resume prepares for a new connection after the server hung up, and reports whether one is worthwhile.
func (l *login) resume() bool {
	if l.pending == nil || l.needsPerson {
		return false
	}
	// The hang-up may have been for the refusals before this key, and no verdict on it.
	if l.answered > 0 && l.pending.signer != nil {
		l.queue = slices.Insert(l.queue, 0, *l.pending)
	}
	if l.pending.signer == nil && l.answered == 0 {
		l.queue = slices.DeleteFunc(l.queue, func(c credential) bool { return c.signer == nil })
	}
	return slices.ContainsFunc(l.queue, func(c credential) bool { return c.signer != nil || !l.passwordSent })
}

// refusal describes a round of logins that all failed.
func refusal(target Target, last *login, agentKeys int, agentErr error) *failure {
	var offered []string
	for _, signer := range target.Signers {
		offered = append(offered, "the key "+describeKey(signer.PublicKey()))
	}
	if target.Password != "" {
		offered = append(offered, "a password")
	}
	if agentErr != nil {
		offered = append(offered, fmt.Sprintf("no key from the SSH agent (%v)", agentErr))
	} else if target.AgentSocket != "" {
		offered = append(offered, fmt.Sprintf("%d keys from the SSH agent", agentKeys))
	}
	cause := fmt.Sprintf("%s refused the login as %s with %s", target.address(), strings.Join(target.Users, " or "), strings.Join(offered, " and "))
	if len(last.accepted) > 0 {
		cause += ", and accepts " + quote(strings.Join(last.accepted, ", "))
	}
	return &failure{kind: errNotYetAdmitted, cause: cause, said: quote(last.said, target.secrets()...),
		next: "check ssh_username, and key_filename, password or ssh_agent"}
}

package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/process"
)

// errNotYetAdmitted is the one kind of ErrLoginRefused that waiting can mend.
var errNotYetAdmitted = fmt.Errorf("%w: no credential was taken", ErrLoginRefused)

// Connect waits for the host, logs in, proves that commands run, and finds out what the host is.
// The context bounds only this call. The caller closes the Host.
func Connect(ctx context.Context, target Target) (*Host, error) {
	return connect(ctx, target, probed)
}

// A welcome is what follows a login. It closes the Host if it fails.
type welcome func(context.Context, *Host) error

// loggedIn asks nothing of the host, which may run no commands.
func loggedIn(context.Context, *Host) error { return nil }

func probed(ctx context.Context, h *Host) error {
	err := h.probe(ctx)
	if err != nil {
		h.Close()
	}
	return err
}

func connect(ctx context.Context, target Target, welcome welcome) (*Host, error) {
	target = target.withDefaults()
	if len(target.Signers) == 0 && target.Password == "" && target.AgentSocket == "" {
		return nil, &failure{kind: ErrLoginRefused, cause: "there is no SSH credential for " + target.address(),
			next: "set key_filename, password or ssh_agent"}
	}
	trust, err := newHostTrust(target)
	if err != nil {
		return nil, err
	}
	c := &connector{target: target, trust: trust, welcome: welcome, passwordsSent: map[string]int{}}
	// Refused logins slow down most, because servers ban addresses that keep failing.
	c.admission = &wait{kind: errNotYetAdmitted, note: "login refused, trying again", limit: target.LoginTimeout, pause: time.Second / 2, longest: 10 * time.Second}
	return c.retry(ctx, []*wait{
		c.admission,
		{kind: ErrUnreachable, note: "waiting for SSH to answer", limit: target.ConnectTimeout, pause: 25 * time.Millisecond, longest: time.Second},
		{kind: errWrongHostKey, note: "waiting for the expected host key", limit: target.MismatchGrace, pause: time.Second / 4, longest: 3 * time.Second},
		{kind: ErrConnectionLost, note: "connection lost, trying again", limit: target.ConnectTimeout, pause: time.Second / 4, longest: 5 * time.Second},
	})
}

type connector struct {
	target    Target
	trust     *hostTrust
	welcome   welcome
	admission *wait
	// passwordsSent counts by user.
	passwordsSent map[string]int
}

// A wait is the patience for one kind of failure.
type wait struct {
	kind           error
	note           string
	limit          time.Duration
	pause, longest time.Duration
	// deadline is zero until the first failure.
	deadline time.Time
}

func (w *wait) over() bool { return !w.deadline.IsZero() && !time.Now().Before(w.deadline) }

func (c *connector) retry(ctx context.Context, waits []*wait) (*Host, error) {
	var current *wait
	for {
		began, lastChance := time.Now(), c.admission.over()
		host, err := c.tryUsers(ctx, lastChance)
		if ctx.Err() != nil && err != nil {
			return nil, context.Cause(ctx)
		}
		w := waitFor(err, waits)
		if w == nil {
			return host, err
		}
		if w.deadline.IsZero() {
			w.deadline = began.Add(w.limit)
		}
		if w.limit == 0 || w.over() && (w != c.admission || lastChance) {
			return nil, err
		}
		if w != current {
			current = w
			c.target.Progress(w.note)
		}
		if err := process.Sleep(ctx, min(w.pause, time.Until(w.deadline))); err != nil {
			return nil, err
		}
		w.pause = min(2*w.pause, w.longest)
	}
}

func waitFor(err error, waits []*wait) *wait {
	for _, w := range waits {
		if errors.Is(err, w.kind) {
			return w
		}
	}
	return nil
}

// tryUsers is one round: every user, with every credential.
func (c *connector) tryUsers(ctx context.Context, lastChance bool) (*Host, error) {
	agentKeys, closeAgent, agentErr := c.openAgent(ctx)
	defer closeAgent()
	if len(agentKeys) == 0 && len(c.target.Signers) == 0 && c.target.Password == "" {
		cause := "the SSH agent holds no keys"
		if agentErr != nil {
			cause = "the SSH agent cannot be used: " + agentErr.Error()
		}
		return nil, &failure{kind: ErrLoginRefused, cause: cause, next: "start it and run ssh-add, or set key_filename in place of ssh_agent"}
	}
	// unusable is why a user who got in could do nothing. Another user may still do.
	var unusable error
	var refused *login
	users := slices.Clip(c.target.Users)
	for i := 0; i < len(users); i++ {
		user := users[i]
		l := c.newLogin(user, agentKeys, lastChance)
		host, err := c.tryUser(ctx, l)
		if l.passwordSent && errors.Is(err, errNoMoreCredentials) {
			c.passwordsSent[user]++
		}
		switch {
		case errors.Is(err, errNoMoreCredentials):
			refused = l
		case errors.Is(err, ErrLoginRefused):
			if unusable == nil {
				// The keys may have arrived only just now, and then for the earlier users too.
				unusable, users = err, append(users, users[:i]...)
			}
		default:
			return host, err
		}
	}
	if unusable != nil {
		return nil, unusable
	}
	return nil, refusal(c.target, refused, len(agentKeys), agentErr)
}

func (c *connector) newLogin(user string, agentKeys []ssh.Signer, lastChance bool) *login {
	sent := c.passwordsSent[user]
	l := &login{user: user, password: c.target.Password, preferInteractive: sent > 0}
	for _, signer := range c.target.Signers {
		l.queue = append(l.queue, credential{signer})
	}
	// pam_faillock locks an account after three wrong passwords. So ours goes out twice: at the start,
	// and at the very end, for a host that sets it while booting.
	if c.target.Password != "" && (sent == 0 || sent == 1 && lastChance) {
		l.queue = append(l.queue, credential{})
	}
	for _, signer := range agentKeys {
		l.queue = append(l.queue, credential{signer})
	}
	return l
}

func (c *connector) tryUser(ctx context.Context, l *login) (*Host, error) {
	if len(l.queue) == 0 {
		return nil, errNoMoreCredentials
	}
	for {
		client, link, err := c.handshake(ctx, l)
		switch {
		case err == nil:
			host := newHost(c.target, client, link, c.trust.accepted)
			if err := c.welcome(ctx, host); err != nil {
				return nil, err
			}
			return host, nil
		case l.needsPerson:
			return nil, &failure{kind: ErrLoginRefused, said: quote(l.said, c.target.secrets()...),
				cause: fmt.Sprintf("%s asks %s for more than a password, such as a new one", c.target.address(), l.user),
				next:  "log in by hand to see to it, or use key_filename"}
		case !errors.Is(err, errNoMoreCredentials) || !l.resume():
			return nil, err
		}
	}
}

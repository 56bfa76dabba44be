// Package session turns a principal into a token for HTTP, and a token back into a caller.
//
// A token is sealed with the installation secret, and no master remembers issuing it: each master of
// a cluster takes it, also after a restart. It opens only for the purpose that it was signed for,
// and only until it expires or its credential ends.
package session

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/keys"
)

// recheck is how long an open stream may outlast its credential. The bus sends it nothing meanwhile.
const recheck = time.Second

// ErrBadToken means that a token is damaged, forged, spent, or made for another purpose.
var ErrBadToken = errors.New("the token is not valid, or has expired: sign in again")

// Purpose says what a token is for. Each user of a Signer names its own.
type Purpose string

// label carries the version of the claims' format.
func (p Purpose) label() string { return "http/1/" + string(p) }

// Caller is who stands behind a request.
type Caller struct {
	Principal bus.Principal
	Rights    keys.Rights
	// Client acts for Principal, so the bus checks its role at every request. It must not be closed.
	Client *client.Client
	// TokenID tells the caller's token from any other, and is no secret.
	TokenID string
	// Issued and Expires are the token's.
	Issued, Expires time.Time
}

// Signer makes and opens tokens.
type Signer struct {
	Secrets *keys.Secrets
	// Rights fails once a principal's credential has ended.
	Rights func(bus.Principal) (keys.Rights, error)
	// As returns a client that acts for a principal.
	As func(bus.Principal) *client.Client
}

type claims struct {
	ID        string        `json:"i"`
	Principal bus.Principal `json:"p"`
	// Issued and Expires count milliseconds from 1970.
	Issued  int64 `json:"s"`
	Expires int64 `json:"e"`
}

// Sign returns a token, which needs no escaping in a URL, a header or a cookie.
func (s *Signer) Sign(purpose Purpose, principal bus.Principal, lifetime time.Duration) string {
	now := time.Now()
	plain, _ := json.Marshal(claims{ID: rand.Text(), Principal: principal, Issued: now.UnixMilli(), Expires: now.Add(lifetime).UnixMilli()})
	return base64.RawURLEncoding.EncodeToString(s.Secrets.Seal(plain, purpose.label()))
}

// Open returns a token's caller, or else ErrBadToken or keys.ErrNoCredential.
func (s *Signer) Open(purpose Purpose, token string) (Caller, error) {
	sealed, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return Caller{}, ErrBadToken
	}
	var held claims
	plain, err := s.Secrets.Open(sealed, purpose.label())
	if err != nil || json.Unmarshal(plain, &held) != nil || time.Now().UnixMilli() >= held.Expires {
		return Caller{}, ErrBadToken
	}
	caller, err := s.Caller(held.Principal)
	if err != nil {
		return Caller{}, err
	}
	caller.TokenID, caller.Issued, caller.Expires = held.ID, time.UnixMilli(held.Issued), time.UnixMilli(held.Expires)
	return caller, nil
}

// Caller returns the caller for a principal that has proved itself without a token.
func (s *Signer) Caller(principal bus.Principal) (Caller, error) {
	rights, err := s.Rights(principal)
	if err != nil {
		return Caller{}, err
	}
	return Caller{Principal: principal, Rights: rights, Client: s.As(principal)}, nil
}

// While returns a context for a stream. It ends, with the reason as its cause, when the caller's
// token expires or its credential ends.
func (s *Signer) While(ctx context.Context, caller Caller) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(recheck); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-ticks:
				if _, err := s.Rights(caller.Principal); err != nil {
					cancel(err)
				} else if !caller.Expires.IsZero() && now.After(caller.Expires) {
					cancel(ErrBadToken)
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

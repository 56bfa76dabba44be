package keys

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// The principals that every installation has.
const (
	// Admin is the operator on the master's own host.
	Admin bus.Principal = "admin"
	// Reactor and Schedule are who asks for what the master does by itself. They have no key.
	Reactor  bus.Principal = "Reactor"
	Schedule bus.Principal = "Schedule"
)

func builtIn() []bus.Principal { return []bus.Principal{Admin, Reactor, Schedule} }

func isBuiltIn(principal bus.Principal) bool { return slices.Contains(builtIn(), principal) }

// ErrWrongSecret does not say which of a name and a secret is wrong.
var ErrWrongSecret = errors.New("no credential in force has this name and secret")

// Authoriser decides who may connect and do what.
type Authoriser struct {
	minions     *Gate
	credentials *Credentials
	adminKey    string
	// masterKeys has the masters' public key for each account that others are let into.
	masterKeys     map[string]string
	lastSubscriber atomic.Pointer[time.Time]
}

// NewAuthoriser returns the Authoriser for an installation, its minions and its operators.
func NewAuthoriser(secrets *Secrets, minions *Gate, credentials *Credentials) *Authoriser {
	a := &Authoriser{minions: minions, credentials: credentials, adminKey: must(secrets.AdminKey().PublicKey()), masterKeys: map[string]string{}}
	for _, account := range []string{bus.AccountFleet, bus.AccountOps} {
		a.masterKeys[account] = must(secrets.MasterKey(account).PublicKey())
	}
	return a
}

// Admit returns what a client may do. The key alone says who it is.
func (a *Authoriser) Admit(ctx context.Context, login bus.Login) (bus.Grant, error) {
	if login.PublicKey == a.adminKey {
		return requesterGrant(Admin), nil
	}
	var (
		name         string
		isCredential bool
	)
	a.minions.Store.Confirm(ctx, func() bool {
		name, isCredential = a.credentials.nameOf(login.PublicKey)
		return isCredential || a.minions.Store.WithPublicKey(login.PublicKey) != nil
	})
	if !isCredential {
		return a.minions.Admit(ctx, login)
	}
	access := a.credentials.named(name)
	if !inForce(access) || access.GetPublicKey() != login.PublicKey {
		return bus.Grant{}, fmt.Errorf("its credential, %s, has been revoked or has expired", name)
	}
	if login.Name == bus.RequesterName {
		return requesterGrant(bus.PrincipalOf(access)), nil
	}
	a.lastSubscriber.Store(new(time.Now()))
	return bus.Grant{
		Account: bus.AccountWatch, User: string(bus.PrincipalOf(access)), Subscribe: []string{rightsOf(access).Pattern.Subject()}, MaxSubscriptions: 256,
	}, nil
}

func requesterGrant(principal bus.Principal) bus.Grant {
	return bus.Grant{
		Account:          bus.AccountOps,
		User:             string(principal),
		Publish:          []string{principal.Request(">")},
		Subscribe:        []string{principal.Inbox() + ".>"},
		MaxSubscriptions: 10_000,
	}
}

// JustAdmittedSubscriber reports whether a plain subscriber may be connected that the server has not yet told of.
func (a *Authoriser) JustAdmittedSubscriber() bool {
	last := a.lastSubscriber.Load()
	return last != nil && time.Since(*last) < 10*time.Second
}

// MayStay reports whether a user may keep its connection to FLEET, OPS or WATCH.
func (a *Authoriser) MayStay(account, user string) bool {
	if key, ok := a.masterKeys[account]; ok && key == user {
		return true
	}
	if account == bus.AccountFleet {
		minion, err := bus.ParseMinion(user)
		return err == nil && a.minions.Store.Accepted(minion)
	}
	_, err := a.Rights(bus.Principal(user))
	return err == nil
}

// CheckSecret logs in with a credential's name and its seed, or fails with ErrWrongSecret. The time
// that it takes tells nothing of the right seed, nor of whether the name exists.
func (a *Authoriser) CheckSecret(name, secret string) (bus.Principal, pb.Role, error) {
	var offered string
	if pair, err := nkeys.FromSeed([]byte(strings.TrimSpace(secret))); err == nil {
		offered, _ = pair.PublicKey()
	}
	// The principal is taken too, since that is what a credential's file shows.
	name = bus.Principal(name).Name()
	access := a.credentials.named(name)
	if bus.Principal(name) == Admin || access == nil {
		access = &pb.Access{Name: string(Admin), Role: pb.Role_ROLE_ADMIN, PublicKey: a.adminKey}
	}
	if subtle.ConstantTimeCompare([]byte(offered), []byte(access.GetPublicKey())) != 1 || access.GetName() != name || !inForce(access) {
		return "", pb.Role_ROLE_UNSPECIFIED, ErrWrongSecret
	}
	return bus.PrincipalOf(access), access.GetRole(), nil
}

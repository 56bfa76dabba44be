package keys

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/bus"
)

// The principals that every installation has.
const (
	// Admin is the operator on the master's own host.
	Admin bus.Principal = "admin"
	// Reactor and Schedule are who asks for what the master does by itself. They have no key.
	Reactor  bus.Principal = "Reactor"
	Schedule bus.Principal = "Schedule"
)

// Authoriser decides who may connect and do what.
type Authoriser struct {
	minions   *Gate
	adminKey  string
	masterKey string
}

// NewAuthoriser returns the Authoriser for an installation and its minions.
func NewAuthoriser(secrets *Secrets, minions *Gate) *Authoriser {
	return &Authoriser{
		minions:   minions,
		adminKey:  must(secrets.AdminKey().PublicKey()),
		masterKey: must(secrets.MasterKey(bus.AccountFleet).PublicKey()),
	}
}

// Admit returns what a client may do. The key alone says who it is.
func (a *Authoriser) Admit(ctx context.Context, login bus.Login) (bus.Grant, error) {
	if grant, isOperator := a.admitOperator(login); isOperator {
		return grant, nil
	}
	return a.minions.Admit(ctx, login)
}

func (a *Authoriser) admitOperator(login bus.Login) (bus.Grant, bool) {
	return bus.Grant{
		Account:          bus.AccountOps,
		User:             string(Admin),
		Publish:          []string{Admin.Request(">")},
		Subscribe:        []string{Admin.Inbox() + ".>"},
		MaxSubscriptions: 10_000,
	}, login.PublicKey == a.adminKey
}

// MayStay reports whether a user of the FLEET account may keep its connection.
func (a *Authoriser) MayStay(user string) bool {
	minion, err := bus.ParseMinion(user)
	return user == a.masterKey || err == nil && a.minions.Store.Accepted(minion)
}

// Permit decides whether an operator may use an operation.
func (a *Authoriser) Permit(principal bus.Principal, operation string) error {
	if principal != Admin && principal != Reactor && principal != Schedule {
		return fmt.Errorf("%s may not use %s", principal, operation)
	}
	return nil
}

package keys

import (
	"errors"
	"fmt"

	"github.com/natron-fleet/natron/bus"
)

// Admin is the operator on the master's own host.
const Admin bus.Principal = "admin"

// Authoriser decides who may connect and do what.
type Authoriser struct {
	store     *Store
	adminKey  string
	masterKey string
}

// NewAuthoriser returns the Authoriser for an installation and its minions.
func NewAuthoriser(secrets *Secrets, store *Store) *Authoriser {
	return &Authoriser{
		store:     store,
		adminKey:  must(secrets.AdminKey().PublicKey()),
		masterKey: must(secrets.MasterKey(bus.AccountFleet).PublicKey()),
	}
}

// Admit returns what a client may do. The key alone says who it is.
func (a *Authoriser) Admit(login bus.Login) (bus.Grant, error) {
	if login.PublicKey == a.adminKey {
		return bus.Grant{
			Account:          bus.AccountOps,
			User:             string(Admin),
			Publish:          []string{Admin.Request(">")},
			Subscribe:        []string{Admin.Inbox() + ".>"},
			MaxSubscriptions: 10_000,
		}, nil
	}
	key := a.store.WithPublicKey(login.PublicKey)
	if key == nil {
		return bus.Grant{}, errors.New("its key is not accepted")
	}
	if login.Name != key.GetId() {
		return bus.Grant{}, fmt.Errorf("its key is that of %s, so `id` in its configuration must say so", key.GetId())
	}
	return bus.Grant{
		Account:          bus.AccountFleet,
		User:             key.Address.String(),
		Publish:          []string{key.Address.Request("*")},
		Subscribe:        []string{key.Address.Commands(), key.Address.Inbox() + ".>"},
		MaxSubscriptions: 256,
	}, nil
}

// Accepted reports whether a minion's address belongs to the key that its id has now.
func (a *Authoriser) Accepted(minion bus.Minion) bool {
	key := a.store.Get(minion.ID)
	return key != nil && key.Address == minion
}

// MayStay reports whether a user of the FLEET account may keep its connection.
func (a *Authoriser) MayStay(user string) bool {
	minion, err := bus.ParseMinion(user)
	return user == a.masterKey || err == nil && a.Accepted(minion)
}

// Permit decides whether an operator may use an operation.
func (a *Authoriser) Permit(principal bus.Principal, operation string) error {
	if principal != Admin {
		return fmt.Errorf("%s may not use %s", principal, operation)
	}
	return nil
}

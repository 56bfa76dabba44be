package keys

import (
	"context"
	"errors"
	"fmt"

	"github.com/natron-fleet/natron/bus"
)

// Gate is the part of the Authoriser that decides on minions.
type Gate struct {
	Store *Store
}

// Admit returns what a minion may do, or why it may not connect.
func (g *Gate) Admit(_ context.Context, login bus.Login) (bus.Grant, error) {
	key := g.Store.WithPublicKey(login.PublicKey)
	if key == nil {
		return bus.Grant{}, errors.New("its key is not accepted")
	}
	if login.Name != key.GetId() {
		return bus.Grant{}, fmt.Errorf("its key is that of %s, so `id` in its configuration must say so", key.GetId())
	}
	return bus.Grant{
		Account:          bus.AccountFleet,
		User:             key.Address.String(),
		Publish:          []string{key.Address.Request("*"), key.Address.Twins()},
		Subscribe:        []string{key.Address.Commands(), key.Address.Inbox() + ".>", key.Address.Twins()},
		MaxSubscriptions: 256,
	}, nil
}

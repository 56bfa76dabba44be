// Package saltkey gives keys the shapes that salt-key and Salt's wheel have for them.
package saltkey

import (
	"slices"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Group is the keys in one state.
type Group struct {
	State pb.KeyState
	// Field names it in data, and Heading in text.
	Field, Heading string
	// words are what its name may start with.
	words []string
}

// The master's own identity is listed as if it were this file in this group.
const (
	LocalField = "local"
	MasterFile = "master.pub"
)

// Groups returns the groups in the order in which salt-key prints them.
func Groups() []Group {
	return []Group{
		{pb.KeyState_KEY_STATE_ACCEPTED, "minions", "Accepted Keys:", []string{"acc"}},
		{pb.KeyState_KEY_STATE_DENIED, "minions_denied", "Denied Keys:", []string{"den"}},
		{pb.KeyState_KEY_STATE_PENDING, "minions_pre", "Unaccepted Keys:", []string{"un", "pre"}},
		{pb.KeyState_KEY_STATE_REJECTED, "minions_rejected", "Rejected Keys:", []string{"rej"}},
	}
}

// Named returns the groups that a word such as accepted, pre or all means, or none.
func Named(word string) []Group {
	return slices.DeleteFunc(Groups(), func(group Group) bool {
		return !slices.ContainsFunc(append(group.words, "all"), func(start string) bool { return strings.HasPrefix(word, start) })
	})
}

// Include says which keys an accept or reject takes besides pending ones.
type Include struct{ Accepted, Rejected, Denied bool }

// Of returns the keys that are pending or included.
func (i Include) Of(keys []*pb.MinionKey) []*pb.MinionKey {
	return slices.DeleteFunc(slices.Clone(keys), func(key *pb.MinionKey) bool {
		state := key.GetState()
		return state == pb.KeyState_KEY_STATE_ACCEPTED && !i.Accepted || state == pb.KeyState_KEY_STATE_REJECTED && !i.Rejected ||
			state == pb.KeyState_KEY_STATE_DENIED && !i.Denied
	})
}

func (g Group) members(keys []*pb.MinionKey) []*pb.MinionKey {
	return slices.DeleteFunc(slices.Clone(keys), func(key *pb.MinionKey) bool { return key.GetState() != g.State })
}

// Listed returns the ids in each of the groups, even if it has none.
func Listed(keys []*pb.MinionKey, groups []Group) *value.Map {
	listed := value.NewMap()
	for _, group := range groups {
		var ids []string
		for _, key := range group.members(keys) {
			ids = append(ids, key.GetId())
		}
		listed.Set(group.Field, value.Strings(ids))
	}
	return listed
}

// Matched returns the ids in each group that has any.
func Matched(keys []*pb.MinionKey) *value.Map {
	return Listed(keys, slices.DeleteFunc(Groups(), func(group Group) bool { return len(group.members(keys)) == 0 }))
}

// PublicKeys returns each public key, by group and id.
func PublicKeys(keys []*pb.MinionKey) *value.Map {
	return describe(value.NewMap(), keys, (*pb.MinionKey).GetPublicKey)
}

// Fingerprints returns each fingerprint, by group and id, with the master's if asked.
func Fingerprints(listing *pb.KeyListing, withMaster bool) *value.Map {
	groups := value.NewMap()
	if withMaster {
		groups.Branch(LocalField).Set(MasterFile, value.String(listing.GetMasterFinger()))
	}
	return describe(groups, listing.GetKeys(), func(key *pb.MinionKey) string { return bus.FingerprintOf(key.GetPublicKey()).String() })
}

func describe(groups *value.Map, keys []*pb.MinionKey, text func(*pb.MinionKey) string) *value.Map {
	for _, group := range Groups() {
		for _, key := range group.members(keys) {
			groups.Branch(group.Field).Set(key.GetId(), value.String(text(key)))
		}
	}
	return groups
}

// NewPair makes a minion's key. The private half is what a minion keeps in its key file.
func NewPair() (private, public string, err error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return "", "", err
	}
	seed, err := pair.Seed()
	if err != nil {
		return "", "", err
	}
	public, err = pair.PublicKey()
	return string(seed), public, err
}

// IsPublicKey reports whether a text is the public half of a minion's key.
func IsPublicKey(text string) bool { return nkeys.IsValidPublicUserKey(text) }

// Package wheel has Salt's wheel functions for keys. They act through a client, with its rights.
package wheel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/wheel/saltkey"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Module returns the functions. They make no use of their Host.
func Module(master *client.Client) execution.Module {
	w := wheel{master}
	return execution.Module{Functions: []*execution.Function{
		execution.Define("key.list", "Lists the keys in one state: accepted, unaccepted, rejected, denied or all.", w.list),
		execution.Define("key.list_all", "Lists the keys in every state.", w.listAll),
		execution.Define("key.name_match", "Lists the keys that match a glob.", w.nameMatch),
		execution.Define("key.print", "Returns the public keys that match a glob.", w.print),
		execution.Define("key.finger", "Returns the fingerprints of the keys that match a glob.", w.finger),
		execution.Define("key.accept", "Accepts the pending keys that match a glob.", accept[globs](w)),
		execution.Define("key.accept_dict", "Accepts keys, given as lists of ids by state.", accept[*value.Map](w)),
		execution.Define("key.reject", "Rejects the pending keys that match a glob.", reject[globs](w)),
		execution.Define("key.reject_dict", "Rejects keys, given as lists of ids by state.", reject[*value.Map](w)),
		execution.Define("key.delete", "Deletes the keys that match a glob.", remove[globs](w)),
		execution.Define("key.delete_dict", "Deletes keys, given as lists of ids by state.", remove[*value.Map](w)),
		execution.Define("key.gen", "Makes a minion's key, and returns both halves.", generate),
		execution.Define("key.gen_accept", "Makes a minion's key, accepts it, and returns both halves.", w.generateAccepted),
	}}
}

// ReturnsSecret reports whether a function's result holds a private key, which must not be stored.
func ReturnsSecret(function string) bool {
	return function == "key.gen" || function == "key.gen_accept"
}

type wheel struct{ master *client.Client }

// globs are one or several patterns on ids.
type globs = []string

// selector is how a function names keys: by globs, or as ids under the names of their groups.
type selector interface{ globs | *value.Map }

type matching[Match selector] struct {
	Match Match `salt:"match"`
}

// find returns the keys that a selector names, and those in any state that have their ids.
func find[Match selector](ctx context.Context, w wheel, match Match) (named []*pb.MinionKey, listing *pb.KeyListing, err error) {
	patterns, _ := any(match).(globs)
	groups, byGroup := any(match).(*value.Map)
	wanted := map[[2]string]bool{}
	for group := range groups.All() {
		for _, item := range group.Items() {
			id, _ := item.Text()
			patterns, wanted[[2]string{group.KeyText(), id}] = append(patterns, id), true
		}
	}
	// To the master, no pattern means every key.
	joined := strings.Join(patterns, ",")
	if joined == "" && groups == nil {
		return nil, nil, errors.New("needs match, which names the keys")
	} else if joined == "" {
		return nil, nil, nil
	}
	listing, err = w.master.AllKeys(ctx, joined)
	for _, key := range listing.GetKeys() {
		if !byGroup || slices.ContainsFunc(saltkey.Groups(), func(group saltkey.Group) bool {
			return group.State == key.GetState() && wanted[[2]string{group.Field, key.GetId()}]
		}) {
			named = append(named, key)
		}
	}
	return named, listing, err
}

// change applies a change to the keys that a selector names. As in Salt, it returns where the
// selector's ids are afterwards.
func change[Match selector](ctx context.Context, w wheel, match Match, apply func([]*pb.MinionKey) (*pb.KeyChanges, error)) (value.Value, error) {
	named, _, err := find(ctx, w, match)
	if err != nil {
		return nil, err
	}
	changes, err := apply(named)
	if err != nil {
		return nil, err
	}
	if refusals := changes.GetRefusals(); len(refusals) > 0 {
		return nil, errors.New(strings.Join(refusals, "; "))
	}
	_, after, err := find(ctx, w, match)
	return saltkey.Matched(after.GetKeys()), err
}

type function[Parameters any] = func(context.Context, *execution.Host, Parameters) (value.Value, error)

type accepting[Match selector] struct {
	Match    Match `salt:"match"`
	Rejected bool  `salt:"include_rejected"`
	Denied   bool  `salt:"include_denied"`
}

func accept[Match selector](w wheel) function[accepting[Match]] {
	return func(ctx context.Context, _ *execution.Host, p accepting[Match]) (value.Value, error) {
		return change(ctx, w, p.Match, func(keys []*pb.MinionKey) (*pb.KeyChanges, error) {
			return w.master.AcceptKeys(ctx, saltkey.Include{Rejected: p.Rejected, Denied: p.Denied}.Of(keys))
		})
	}
}

type rejecting[Match selector] struct {
	Match    Match `salt:"match"`
	Accepted bool  `salt:"include_accepted"`
	Denied   bool  `salt:"include_denied"`
}

func reject[Match selector](w wheel) function[rejecting[Match]] {
	return func(ctx context.Context, _ *execution.Host, p rejecting[Match]) (value.Value, error) {
		return change(ctx, w, p.Match, func(keys []*pb.MinionKey) (*pb.KeyChanges, error) {
			return w.master.RejectKeys(ctx, saltkey.Include{Accepted: p.Accepted, Denied: p.Denied}.Of(keys))
		})
	}
}

func remove[Match selector](w wheel) function[matching[Match]] {
	return func(ctx context.Context, _ *execution.Host, p matching[Match]) (value.Value, error) {
		return change(ctx, w, p.Match, func(keys []*pb.MinionKey) (*pb.KeyChanges, error) {
			_, err := w.master.DeleteKeys(ctx, keys)
			return nil, err
		})
	}
}

type state struct {
	Match string `salt:"match"`
}

func (w wheel) list(ctx context.Context, _ *execution.Host, p state) (value.Value, error) {
	groups := saltkey.Named(p.Match)
	if len(groups) == 0 {
		return nil, fmt.Errorf("takes accepted, unaccepted, rejected, denied or all, not %q", p.Match)
	}
	listing, err := w.master.AllKeys(ctx, "")
	listed := saltkey.Listed(listing.GetKeys(), groups)
	if len(groups) > 1 {
		listed.Set(saltkey.LocalField, value.Strings([]string{saltkey.MasterFile}))
	}
	return listed, err
}

func (w wheel) listAll(ctx context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	return w.list(ctx, host, state{"all"})
}

func (w wheel) nameMatch(ctx context.Context, _ *execution.Host, p matching[globs]) (value.Value, error) {
	keys, _, err := find(ctx, w, p.Match)
	return saltkey.Matched(keys), err
}

func (w wheel) print(ctx context.Context, _ *execution.Host, p matching[globs]) (value.Value, error) {
	keys, _, err := find(ctx, w, p.Match)
	return saltkey.PublicKeys(keys), err
}

func (w wheel) finger(ctx context.Context, _ *execution.Host, p struct {
	Match globs  `salt:"match"`
	Hash  string `salt:"hash_type"`
}) (value.Value, error) {
	if p.Hash != "" && p.Hash != "sha256" {
		return nil, fmt.Errorf("hash_type %q is not supported: fingerprints are sha256", p.Hash)
	}
	_, listing, err := find(ctx, w, p.Match)
	return saltkey.Fingerprints(listing, slices.ContainsFunc(p.Match, func(pattern string) bool { return glob.Match(pattern, saltkey.MasterFile) })), err
}

func newPair() (pair *value.Map, public string, err error) {
	private, public, err := saltkey.NewPair()
	pair = value.NewMap()
	pair.Set("priv", value.String(private))
	pair.Set("pub", value.String(public))
	return pair, public, err
}

// generate takes Salt's arguments, which mean nothing for an Ed25519 key that is not stored.
func generate(context.Context, *execution.Host, struct {
	ID   string `salt:"id_"`
	Size int    `salt:"keysize"`
}) (value.Value, error) {
	pair, _, err := newPair()
	return pair, err
}

// generateAccepted returns an empty mapping for an id that is taken, as Salt does.
func (w wheel) generateAccepted(ctx context.Context, _ *execution.Host, p struct {
	ID    string `salt:"id_"`
	Size  int    `salt:"keysize"`
	Force bool   `salt:"force"`
}) (value.Value, error) {
	pair, public, err := newPair()
	if err != nil {
		return nil, err
	}
	changes, err := w.master.SeedKey(ctx, &pb.SeedRequest{Id: p.ID, PublicKey: public, Replace: p.Force})
	if len(changes.GetKeys()) == 0 {
		return value.NewMap(), err
	}
	return pair, nil
}

package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"golang.org/x/sync/semaphore"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// Registry is the part of a Fleet that lets in minions which no deploy has enrolled.
type Registry struct {
	Fleet *Fleet
	Gate  *keys.Gate
	CA    *keys.CA
}

// keyMatcher matches ids against globs that are separated by commas.
func keyMatcher(globs string) func(id string) bool {
	patterns := strings.Split(globs, ",")
	return func(id string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(pattern, id) })
	}
}

// ListKeys returns the keys whose ids match.
func (r Registry) ListKeys(_ context.Context, _ bus.Principal, query *pb.KeyQuery) (*pb.KeyListing, error) {
	listing, match := &pb.KeyListing{}, keyMatcher(cmp.Or(query.GetMatch(), "*"))
	for _, key := range r.Gate.Store.Matching(match) {
		listing.Keys = append(listing.Keys, outline(key.MinionKey))
	}
	if !query.GetAllStates() {
		return listing, nil
	}
	for _, key := range r.Gate.Store.Unaccepted(match) {
		listing.Keys = append(listing.Keys, outline(key))
	}
	listing.MasterFinger, listing.MasterCa = r.CA.Fingerprint().String(), string(r.CA.PEM())
	listing.Notices = slices.Clone(r.Gate.Policy().Problems)
	for _, state := range []pb.KeyState{pb.KeyState_KEY_STATE_PENDING, pb.KeyState_KEY_STATE_DENIED} {
		if err := r.Gate.Store.CheckRoom(state); err != nil {
			listing.Notices = append(listing.Notices, err.Error())
		}
	}
	return listing, nil
}

// AcceptKeys accepts keys as they were listed. A reaction accepts no other key for the id of its event.
func (r Registry) AcceptKeys(ctx context.Context, _ bus.Principal, request *pb.KeyList) (*pb.KeyChanges, error) {
	held := slices.DeleteFunc(r.Gate.Store.Current(request.GetKeys()), func(key *pb.MinionKey) bool {
		return bus.IsSuccessor(key, bus.OriginOf(ctx))
	})
	// Where an id has two keys listed, the denied one gives way.
	slices.SortStableFunc(held, func(a, b *pb.MinionKey) int { return cmp.Compare(a.GetState(), b.GetState()) })
	accepted := map[string]bool{}
	return r.Fleet.changeKeys(ctx, held, keys.ActAccept, func(ctx context.Context, key *pb.MinionKey) (*pb.MinionKey, error) {
		if accepted[key.GetId()] {
			return nil, nil
		}
		if err := r.checkAcceptable(ctx, key); err != nil {
			return nil, err
		}
		if holder := r.Fleet.Key(key.GetId()); holder != nil && holder.GetPublicKey() == key.GetDeniedFor() {
			if err := r.Fleet.Revoke(ctx, holder); err != nil {
				return nil, err
			}
		}
		changed, err := r.Gate.Store.Promote(ctx, key)
		accepted[key.GetId()] = changed != nil
		return changed, err
	})
}

// checkAcceptable comes before the key that a name has now is deleted. It keeps a name for the key that its
// machine's create is going to seed.
func (r Registry) checkAcceptable(ctx context.Context, key *pb.MinionKey) error {
	if err := r.Gate.Store.CheckUnused(key); err != nil {
		return err
	}
	id := key.GetId()
	machine, err := r.Gate.Machine(ctx, id)
	if machine == keys.Unfinished {
		return keys.Refusal(fmt.Sprintf("the key for %s was not accepted, since a create or destroy of that machine is under way or has failed: finish that first", id))
	}
	return err
}

// SeedKey accepts a public key ahead of its minion's first start.
func (r Registry) SeedKey(ctx context.Context, _ bus.Principal, request *pb.SeedRequest) (*pb.KeyChanges, error) {
	if err := keys.CheckID(request.GetId()); err != nil {
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "%v", err)
	}
	if !nkeys.IsValidPublicUserKey(request.GetPublicKey()) {
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "that is not a Natron minion's public key: make a pair with `natron key --gen-keys`")
	}
	seeded := []*pb.MinionKey{{Id: request.GetId(), PublicKey: request.GetPublicKey()}}
	return r.Fleet.changeKeys(ctx, seeded, keys.ActAccept, func(ctx context.Context, listed *pb.MinionKey) (*pb.MinionKey, error) {
		err := r.checkAcceptable(ctx, listed)
		switch holder := r.Fleet.Key(listed.GetId()); {
		case err != nil || holder == nil:
		case holder.GetPublicKey() == listed.GetPublicKey():
			return nil, nil
		case request.GetReplace():
			_, err = r.Fleet.DeleteKeys(ctx, "", &pb.KeyList{Keys: []*pb.MinionKey{holder}})
		}
		key := outline(listed)
		if err == nil {
			_, err = r.Gate.Store.Accept(ctx, key)
		}
		return key, err
	})
}

// IssueToken makes a join token.
func (r Registry) IssueToken(ctx context.Context, user bus.Principal, request *pb.TokenRequest) (*pb.IssuedToken, error) {
	issued, err := r.Gate.IssueToken(ctx, r.CA.Fingerprint(), user, request)
	if refusal, refused := errors.AsType[keys.Refusal](err); refused {
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "%v", refusal)
	}
	return issued, err
}

// ListTokens returns the join tokens that can still be used.
func (r Registry) ListTokens(context.Context, bus.Principal, *pb.TokenQuery) (*pb.TokenList, error) {
	return &pb.TokenList{Tokens: r.Gate.Tokens()}, nil
}

// RevokeToken ends a join token.
func (r Registry) RevokeToken(ctx context.Context, _ bus.Principal, query *pb.TokenQuery) (*pb.Confirmation, error) {
	return &pb.Confirmation{}, r.Gate.RevokeToken(ctx, query.GetId())
}

// maxJoinQuestions bounds the pings under way for hosts that are joining. The others ask again.
const maxJoinQuestions = 256

// AnswerJoiners tells each host that asks whether its own minion answers, until the connection closes.
func (r Registry) AnswerJoiners(ctx context.Context) error {
	conn, questions := r.Fleet.config.Conn, semaphore.NewWeighted(maxJoinQuestions)
	_, err := conn.QueueSubscribe(bus.AllJoining, "masters", func(message *nats.Msg) {
		_, address, _ := strings.Cut(message.Subject, ".")
		minion, err := bus.ParseMinion(address)
		if err != nil || !r.Gate.Store.Accepted(minion) || !bus.InInbox(message.Reply, minion.Inbox()) || !questions.TryAcquire(1) {
			return
		}
		go func() {
			defer questions.Release(1)
			_, silence := r.Fleet.probe(ctx, minion, "")
			_ = rpc.NewCall(conn, message.Reply).Answer(&pb.JoinStatus{Answers: silence == nil})
		}()
	})
	return err
}

package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/glob"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	defaultTokenLife = time.Hour
	// tokenMemory is how long after its expiry a token is still known, so that its holder is told why it fails.
	tokenMemory = 7 * 24 * time.Hour
	// maxTokenSize bounds the pattern and grains, which are written again with each use.
	maxTokenSize = 64 << 10
)

func hashToken(token bus.JoinToken) (id string, hash []byte) {
	sum := sha256.Sum256(token.Secret[:])
	return hex.EncodeToString(sum[:6]), sum[:]
}

// IssueToken stores the hash of a new join token for a CA, and returns the token.
func (g *Gate) IssueToken(ctx context.Context, ca bus.Fingerprint, user bus.Principal, request *pb.TokenRequest) (*pb.IssuedToken, error) {
	life, uses := defaultTokenLife, *cmp.Or(request.Uses, new(int32(1)))
	if request.GetLifetime() != nil {
		life = request.GetLifetime().AsDuration()
	}
	if life <= 0 || uses < 0 || proto.Size(request) > maxTokenSize {
		return nil, refuse("a token needs a lifetime above zero, a number of uses that is not negative, and at most %d KiB of grains", maxTokenSize>>10)
	}
	if err := g.forgetOldTokens(ctx); err != nil {
		return nil, err
	}
	token := bus.JoinToken{CA: ca}
	rand.Read(token.Secret[:])
	record := &pb.JoinToken{
		IdPattern: cmp.Or(request.GetIdPattern(), "*"), Grains: request.GetGrains(),
		Expires: timestamppb.New(g.Now().Add(life)), MaxUses: uses, User: string(user),
	}
	record.Id, record.Hash = hashToken(token)
	if _, err := g.Store.tokens.Change(ctx, record.GetId(), func(*pb.JoinToken) (*pb.JoinToken, error) { return record, nil }); err != nil {
		return nil, err
	}
	return &pb.IssuedToken{Text: token.Text(), Token: forListing(record)}, nil
}

func forListing(record *pb.JoinToken) *pb.JoinToken {
	listed := proto.CloneOf(record)
	listed.Hash, listed.Joining = nil, nil
	return listed
}

func (g *Gate) allTokens() []*pb.JoinToken {
	return g.Store.tokens.Matching(func(string) bool { return true })
}

func (g *Gate) forgetOldTokens(ctx context.Context) error {
	for _, token := range g.allTokens() {
		if g.Now().Sub(token.GetExpires().AsTime()) > tokenMemory {
			if _, err := g.Store.tokens.Change(ctx, token.GetId(), func(*pb.JoinToken) (*pb.JoinToken, error) { return nil, nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Tokens returns those that can still be used, in the order in which they expire.
func (g *Gate) Tokens() (usable []*pb.JoinToken) {
	for _, token := range g.allTokens() {
		if g.checkUsable(token, "") == nil {
			usable = append(usable, forListing(token))
		}
	}
	slices.SortFunc(usable, func(a, b *pb.JoinToken) int { return a.GetExpires().AsTime().Compare(b.GetExpires().AsTime()) })
	return usable
}

// RevokeToken ends the token with an id.
func (g *Gate) RevokeToken(ctx context.Context, id string) error {
	return g.editToken(ctx, id, func(token *pb.JoinToken) error {
		token.Revoked = true
		return nil
	})
}

func (g *Gate) editToken(ctx context.Context, id string, edit func(*pb.JoinToken) error) error {
	_, err := g.Store.tokens.Change(ctx, id, func(held *pb.JoinToken) (*pb.JoinToken, error) {
		if held == nil {
			return nil, refuse("no join token has that id: `natron key --tokens` lists them")
		}
		edited := proto.CloneOf(held)
		if err := edit(edited); err != nil || proto.Equal(edited, held) {
			return held, err
		}
		return edited, nil
	})
	return err
}

// checkUsable fails if the minion with an address can no longer join with a token.
func (g *Gate) checkUsable(token *pb.JoinToken, address string) error {
	const next = ": make another with `natron key --token`"
	switch expires := token.GetExpires().AsTime(); {
	case token.GetRevoked():
		return refuse("the token was revoked" + next)
	case !g.IsAdmin(bus.Principal(token.GetUser())):
		return refuse("the credential that made the token has been revoked or has expired" + next)
	case !g.Now().Before(expires):
		return refuse("the token expired at %s"+next, expires.Format(time.RFC3339))
	case token.GetMaxUses() > 0 && token.GetUses() >= token.GetMaxUses() && !slices.Contains(token.GetJoining(), address):
		return refuse("the token has been used up" + next)
	}
	return nil
}

// join accepts a key on the strength of a token. Whoever holds a real one may learn why not.
func (g *Gate) join(ctx context.Context, key *pb.MinionKey, text string) error {
	token, err := bus.ParseJoinToken(text)
	id, hash := hashToken(token)
	record := g.Store.tokens.Get(id)
	if err != nil || subtle.ConstantTimeCompare(record.GetHash(), hash) != 1 {
		return errors.New("its join token is not known")
	}
	// It becomes part of a subject before it has been checked.
	if len(key.GetId()) > 2*maxIDLength {
		return CheckID(key.GetId())
	}
	minion := newKey(key).Address
	if err = g.checkJoin(ctx, key, record); err == nil {
		key.Grains = record.GetGrains()
		err = g.spend(ctx, id, key)
	}
	// The same minion's earlier try may have ended meanwhile.
	if g.Store.Accepted(minion) {
		return nil
	}
	if refusal, refused := errors.AsType[Refusal](err); refused {
		return &bus.JoinRefusal{Joiner: bus.Joiner{Minion: minion}, Reason: refusal.Error()}
	}
	return err
}

// checkJoin looks at the token before the name, so that a dead token tells nothing of the fleet.
func (g *Gate) checkJoin(ctx context.Context, key *pb.MinionKey, token *pb.JoinToken) error {
	id := key.GetId()
	if err := g.checkUsable(token, newKey(key).Address.String()); err != nil {
		return err
	}
	if err := CheckID(id); err != nil {
		return Refusal(err.Error())
	}
	if !glob.Match(token.GetIdPattern(), id) {
		return refuse("the token is for names that match %s, and %s does not: choose one with --id", token.GetIdPattern(), id)
	}
	policy := g.Policy()
	if policy.unreadable {
		return refuse("the master cannot read its settings for new keys: mend what `natron key` reports there, and run this again")
	}
	if g.Store.holder(id).GetState() == stateRejected || policy.rejects(id) {
		return refuse("the name %[1]s is rejected: choose another, or on the master run `natron key -d %[1]s` and look at autoreject_file", id)
	}
	return cmp.Or(g.checkNoMachine(ctx, id), g.Store.CheckFree(id, ""))
}

// spend takes a use of a token before it accepts the key, so that of two who race for the last use
// only one gets in. The token names the winner until its key is stored: it can repeat after a crash,
// and cannot come back once its key has been deleted.
func (g *Gate) spend(ctx context.Context, tokenID string, key *pb.MinionKey) error {
	address := newKey(key).Address
	joiner := address.String()
	err := g.editToken(ctx, tokenID, func(token *pb.JoinToken) error {
		err := g.checkUsable(token, joiner)
		if !slices.Contains(token.GetJoining(), joiner) {
			token.Uses, token.Joining = token.GetUses()+1, append(token.Joining, joiner)
		}
		return err
	})
	if err != nil {
		return err
	}
	outcome := g.enrol(ctx, key)
	if _, refused := errors.AsType[Refusal](outcome); outcome != nil && !refused {
		return outcome
	}
	// A minion that lost its name to another gives the use back.
	return cmp.Or(outcome, g.editToken(ctx, tokenID, func(token *pb.JoinToken) error {
		if at := slices.Index(token.GetJoining(), joiner); at >= 0 {
			if token.Joining = slices.Delete(token.Joining, at, at+1); outcome != nil && !g.Store.Accepted(address) {
				token.Uses--
			}
		}
		return nil
	}))
}

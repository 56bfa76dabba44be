package bus

import (
	"context"

	pb "github.com/natron-fleet/natron/proto"
)

type originKey struct{}

// WithOrigin marks everything asked for under the returned context as part of a reaction. The mark
// travels with each request to a master.
func WithOrigin(ctx context.Context, origin *pb.Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf returns the mark of WithOrigin, or nil.
func OriginOf(ctx context.Context) *pb.Origin {
	origin, _ := ctx.Value(originKey{}).(*pb.Origin)
	return origin
}

// OriginAt returns the origin of an event about the minion with this key, after this many reactions.
func OriginAt(key *pb.MinionKey, depth int32) *pb.Origin {
	return &pb.Origin{
		Depth: depth, Minion: key.GetId(), CreateId: key.GetCreateId(),
		Fingerprint: MinionWithKey(key.GetId(), key.GetPublicKey()).Fingerprint,
	}
}

// IsSuccessor reports whether a key has the name that an origin is about, and belongs to another
// machine. A reaction leaves such a minion alone.
func IsSuccessor(key *pb.MinionKey, origin *pb.Origin) bool {
	switch {
	case key.GetId() != origin.GetMinion() && key.GetId() != origin.GetMachine():
		return false
	case origin.GetCreateId() != "":
		return key.GetCreateId() != origin.GetCreateId()
	}
	return MinionWithKey(key.GetId(), key.GetPublicKey()).Fingerprint != origin.GetFingerprint()
}

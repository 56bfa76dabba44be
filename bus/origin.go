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

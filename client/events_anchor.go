package client

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// Anchor fails at once for a query that Events would refuse. One that starts now is returned with a
// cursor, so that Events misses nothing that happens from here on.
func (c *Client) Anchor(ctx context.Context, query EventQuery) (EventQuery, error) {
	if query.Cursor == "" && query.Since == 0 {
		var err error
		if query.Cursor, err = c.Cursor(ctx); err != nil {
			return query, err
		}
	}
	_, err := call[pb.EventsReply](ctx, c, quickCall, bus.OpEvents, &pb.EventsRequest{Pattern: query.Pattern, Cursor: query.Cursor, Since: durationpb.New(query.Since)})
	return query, err
}

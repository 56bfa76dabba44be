package rpc

import (
	"context"
	"encoding/base64"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// originHeader carries a context's origin. It only ever narrows what a request does, so it needs no proof.
const originHeader = "Natron-Origin"

func writeOrigin(ctx context.Context, header nats.Header) error {
	origin := bus.OriginOf(ctx)
	if origin == nil {
		return nil
	}
	data, err := proto.Marshal(origin)
	header.Set(originHeader, base64.StdEncoding.EncodeToString(data))
	return err
}

func readOrigin(ctx context.Context, header nats.Header) (context.Context, error) {
	data, err := base64.StdEncoding.DecodeString(header.Get(originHeader))
	if err != nil || len(data) == 0 {
		return ctx, err
	}
	origin := &pb.Origin{}
	return bus.WithOrigin(ctx, origin), proto.Unmarshal(data, origin)
}

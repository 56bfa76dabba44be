package client

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// IssueToken makes a join token. An empty request gives one that any free id can use once, within an hour.
func (c *Client) IssueToken(ctx context.Context, request *pb.TokenRequest) (*pb.IssuedToken, error) {
	return call[pb.IssuedToken](ctx, c, quickCall, bus.OpTokenIssue, request)
}

// Tokens lists the join tokens that can still be used, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]*pb.JoinToken, error) {
	list, err := call[pb.TokenList](ctx, c, quickCall, bus.OpTokenList, &pb.TokenQuery{})
	return list.GetTokens(), err
}

// RevokeToken ends a join token, by its id. Minions that have joined with it stay.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	_, err := call[pb.Confirmation](ctx, c, quickCall, bus.OpTokenRevoke, &pb.TokenQuery{Id: id})
	return err
}

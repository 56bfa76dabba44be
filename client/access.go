package client

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// Access says what credential to issue.
type Access struct {
	Name string
	Role pb.Role
	// Pattern holds the tags that the watch role may see. The other roles have none.
	Pattern bus.Pattern
	// Lifetime zero means for ever.
	Lifetime time.Duration
}

// Issue makes a key, and has the master accept it. The private half is only in the credential that
// it returns, whose address is the master's `advertise`, or else the one that this client dialled.
func (c *Client) Issue(ctx context.Context, access Access) (bus.Credential, error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return bus.Credential{}, err
	}
	request := &pb.AccessRequest{Name: access.Name, Role: access.Role, Pattern: string(access.Pattern)}
	if request.PublicKey, err = pair.PublicKey(); err != nil {
		return bus.Credential{}, err
	}
	if access.Lifetime != 0 {
		request.Lifetime = durationpb.New(access.Lifetime)
	}
	issued, err := call[pb.AccessIssued](ctx, c, quickCall, bus.OpAccessIssue, request)
	if err != nil {
		return bus.Credential{}, err
	}
	seed, err := pair.Seed()
	return bus.Credential{
		Principal: bus.PrincipalOf(issued.GetAccess()), Address: cmp.Or(issued.GetAddress(), c.address), CA: issued.GetCa(), Seed: string(seed),
	}, err
}

// Credentials lists the credentials that have not been revoked, expired ones included, by name.
func (c *Client) Credentials(ctx context.Context) ([]*pb.Access, error) {
	list, err := call[pb.AccessList](ctx, c, quickCall, bus.OpAccessList, &emptypb.Empty{})
	return list.GetEntries(), err
}

// Revoke ends a credential, and returns once its connections are closed. What it started goes on.
func (c *Client) Revoke(ctx context.Context, name string) error {
	_, err := call[pb.Access](ctx, c, quickCall, bus.OpAccessRevoke, &pb.AccessName{Name: name})
	return err
}

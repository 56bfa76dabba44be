package master

import (
	"context"
	"errors"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// accessDesk issues, lists and revokes credentials.
type accessDesk struct {
	*services
	credentials *keys.Credentials
}

func (s *services) openAccess(ctx context.Context) (err error) {
	desk, opened := &accessDesk{services: s}, make(chan struct{})
	desk.credentials, err = keys.OpenCredentials(ctx, s.keysBucket, func(principal bus.Principal) {
		select {
		case <-opened:
			s.cutOff(principal)
		case <-ctx.Done():
		}
	})
	if err != nil {
		return err
	}
	s.authoriser = keys.NewAuthoriser(s.secrets, s.gate, desk.credentials)
	s.evictor = server.Evictor{Conn: s.conns[bus.AccountSystem], Log: s.Log, Admitted: func(account, user string) bool {
		return s.keys.Confirm(ctx, func() bool { return s.authoriser.MayStay(account, user) })
	}}
	close(opened)
	s.operations[bus.OpAccessIssue] = rpc.Unary(desk.issue)
	s.operations[bus.OpAccessList] = rpc.Unary(desk.list)
	s.operations[bus.OpAccessRevoke] = rpc.Unary(desk.revoke)
	return s.openPresence(ctx)
}

// markingAdmins lets the planner tell an admin's requests from an operator's.
func (s *services) markingAdmins(serve rpc.Handler) rpc.Handler {
	return func(ctx context.Context, call *rpc.Call, request []byte) error {
		if s.authoriser.IsAdmin(call.Principal) {
			ctx = cloud.AsAdmin(ctx)
		}
		return serve(ctx, call, request)
	}
}

// cutOff tells a principal's clients why they are about to lose their connections, and closes those.
func (s *services) cutOff(principal bus.Principal) {
	operators := s.conns[bus.AccountOps]
	_ = errors.Join(operators.Publish(principal.Ended(), nil), operators.Flush())
	s.evictor.EvictPrincipal(principal)
}

func (d *accessDesk) issue(ctx context.Context, by bus.Principal, request *pb.AccessRequest) (*pb.AccessIssued, error) {
	if d.keys.WithPublicKey(request.GetPublicKey()) != nil {
		return nil, errors.New("this key is a minion's: make a new one")
	}
	access, err := d.credentials.Issue(ctx, by, request)
	if err != nil {
		return nil, err
	}
	d.Log.Info("issued a credential", zap.String("to", string(bus.PrincipalOf(access))), zap.String("role", bus.RoleName(access.GetRole())), zap.String("by", string(by)))
	issued := &pb.AccessIssued{Access: access, Ca: string(d.secrets.CA.PEM()), Address: strings.Join(d.Settings.BusURLs, ",")}
	if address, err := settings.HostPort(d.Settings.Advertise, d.port); err == nil {
		issued.Address = address
	}
	return issued, nil
}

func (d *accessDesk) list(context.Context, bus.Principal, *emptypb.Empty) (*pb.AccessList, error) {
	return &pb.AccessList{Entries: d.credentials.List()}, nil
}

func (d *accessDesk) revoke(ctx context.Context, by bus.Principal, request *pb.AccessName) (*pb.Access, error) {
	if by.Name() == request.GetName() {
		return nil, errors.New("a credential cannot revoke itself: use another, such as the one on the master's host")
	}
	access, err := d.credentials.Revoke(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	d.Log.Info("revoked a credential", zap.String("of", string(bus.PrincipalOf(access))), zap.String("by", string(by)))
	// Every master does this when it hears of the change. Doing it here too lets the answer mean that it is done.
	d.cutOff(bus.PrincipalOf(access))
	return access, nil
}

package keys

import (
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
)

// ErrNoCredential means that a principal's credential is no longer in force, or never was.
var ErrNoCredential = rpc.Errorf(pb.ErrorCode_ERROR_CODE_NO_CREDENTIAL, "the credential has been revoked or has expired: ask an admin for a new one")

// Rights are what a principal may do.
type Rights struct {
	Role pb.Role
	// Pattern holds the tags of the events that it may see.
	Pattern bus.Pattern
}

func rightsOf(access *pb.Access) Rights {
	if access.GetRole() == pb.Role_ROLE_WATCH {
		return Rights{access.GetRole(), bus.Pattern(access.GetPattern())}
	}
	return Rights{access.GetRole(), bus.EveryTag}
}

// leastRole is the table of who may use what.
func leastRole(operation string, pattern bus.Pattern) pb.Role {
	switch operation {
	case bus.OpEvents, bus.OpDashboardLink:
		return pb.Role_ROLE_WATCH
	case bus.OpPresence, bus.OpMetrics:
		if pattern.Match(bus.PresenceTopic("present").Tag()) {
			return pb.Role_ROLE_WATCH
		}
		return pb.Role_ROLE_OPERATE
	case bus.OpJobRun, bus.OpJobCheck, bus.OpJobPiece, bus.OpJobMatch, bus.OpMine, bus.OpKeyList, bus.OpKeyClaims, bus.OpReactorStatus,
		bus.OpCloudPlan, bus.OpCloudApply, bus.OpCloudSurvey, bus.OpCloudPower, bus.OpCloudCatalogue:
		return pb.Role_ROLE_OPERATE
	case bus.OpHook:
		// A reaction lets a webhook choose its targets, as it lets no other event.
		return pb.Role_ROLE_OPERATE
	case bus.OpRunner, bus.OpWheel:
		// What these change, they change through further requests in the caller's name, each checked here.
		return pb.Role_ROLE_OPERATE
	}
	return pb.Role_ROLE_ADMIN
}

// Rights returns what a principal may do now, or ErrNoCredential.
func (a *Authoriser) Rights(principal bus.Principal) (Rights, error) {
	if isBuiltIn(principal) {
		return Rights{pb.Role_ROLE_ADMIN, bus.EveryTag}, nil
	}
	if access := a.credentials.heldBy(principal); access != nil {
		return rightsOf(access), nil
	}
	return Rights{}, ErrNoCredential
}

// IsAdmin reports whether a principal has the admin role, as Admin, Reactor and Schedule do.
func (a *Authoriser) IsAdmin(principal bus.Principal) bool {
	rights, _ := a.Rights(principal)
	return rights.Role == pb.Role_ROLE_ADMIN
}

// Permit decides whether a principal may use an operation.
func (a *Authoriser) Permit(principal bus.Principal, operation string) error {
	rights, err := a.Rights(principal)
	if least := leastRole(operation, rights.Pattern); err == nil && rights.Role < least {
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_DENIED, "%s may not use %s: that needs the role %s, and this credential has %s",
			principal, operation, bus.RoleName(least), bus.RoleName(rights.Role))
	}
	return err
}

// Limit returns the most that a principal may have under way at one master. The master's own have no limit.
func (a *Authoriser) Limit(principal bus.Principal) *rpc.Load {
	if isBuiltIn(principal) {
		return nil
	}
	if a.credentials.heldBy(principal).GetRole() == pb.Role_ROLE_WATCH {
		return &rpc.Load{Requests: 1000, Bytes: 8 << 20}
	}
	// A rolling job on a quarter of 10,000 minions may ask after each of them at once.
	return &rpc.Load{Requests: 4000, Bytes: 64 << 20, Uploads: 4}
}

package keys

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

const accessPrefix = "access."

var credentialName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$`)

// Credentials holds the named credentials of operators and subscribers. Reads come from a copy in
// memory, which sees this master's writes at once and others' as soon as the bucket tells of them.
// The records that it returns are shared, and must not be changed.
type Credentials struct {
	records streams.Mirror[string, *pb.Access]
	ended   func(bus.Principal)

	// names has every public key that a name has had. It and expiries are under the lock of records.
	names    map[string]string
	expiries map[string]*time.Timer
}

// OpenCredentials loads every credential, and follows changes until ctx ends. It calls ended, in a
// goroutine of its own, whenever one is revoked by any master or expires.
func OpenCredentials(ctx context.Context, bucket *streams.Bucket, ended func(bus.Principal)) (*Credentials, error) {
	c := &Credentials{names: map[string]string{}, expiries: map[string]*time.Timer{}}
	c.ended = func(principal bus.Principal) {
		if ctx.Err() == nil {
			ended(principal)
		}
	}
	c.records.Index = c.index
	return c, c.records.Open(ctx, bucket, streams.ByText(accessPrefix), streams.DecodeAs[pb.Access])
}

func (c *Credentials) index(name string, old, fresh *pb.Access) {
	if expiry := c.expiries[name]; expiry != nil {
		expiry.Stop()
		delete(c.expiries, name)
	}
	if old != nil && old.GetRevoked() == nil {
		go c.ended(bus.PrincipalOf(old))
	}
	if inForce(fresh) && fresh.GetExpires() != nil {
		c.expiries[name] = time.AfterFunc(time.Until(fresh.GetExpires().AsTime()), func() { c.ended(bus.PrincipalOf(fresh)) })
	}
	for _, key := range keysOf(fresh) {
		c.names[key] = name
	}
}

func keysOf(access *pb.Access) []string {
	if access.GetPublicKey() == "" {
		return nil
	}
	return append(slices.Clone(access.GetFormerKeys()), access.GetPublicKey())
}

func revocable(access *pb.Access) bool {
	return access.GetPublicKey() != "" && access.GetRevoked() == nil
}

func inForce(access *pb.Access) bool {
	return revocable(access) && !bus.Expired(access)
}

func (c *Credentials) named(name string) *pb.Access { return c.records.Get(name) }

// heldBy returns a principal's credential if it is in force, or nil.
func (c *Credentials) heldBy(principal bus.Principal) *pb.Access {
	if access := c.named(principal.Name()); inForce(access) && bus.PrincipalOf(access) == principal {
		return access
	}
	return nil
}

// nameOf returns the name that has a public key or once had it.
func (c *Credentials) nameOf(publicKey string) (name string, known bool) {
	c.records.View(func() { name, known = c.names[publicKey] })
	return name, known
}

// List returns the credentials that have not been revoked, expired ones included, by name.
func (c *Credentials) List() []*pb.Access {
	list := slices.DeleteFunc(c.records.Matching(func(string) bool { return true }), func(access *pb.Access) bool { return !revocable(access) })
	slices.SortFunc(list, func(a, b *pb.Access) int { return strings.Compare(a.GetName(), b.GetName()) })
	return list
}

// Issue stores a credential under a name that is free, or whose last holder is revoked or expired.
func (c *Credentials) Issue(ctx context.Context, by bus.Principal, request *pb.AccessRequest) (*pb.Access, error) {
	if err := checkAccessRequest(request); err != nil {
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "%v", err)
	}
	if name, known := c.nameOf(request.GetPublicKey()); known {
		return nil, fmt.Errorf("this key has been used for the credential %s: make a new one", name)
	}
	now := time.Now()
	access := &pb.Access{
		Name: request.GetName(), Role: request.GetRole(), Pattern: request.GetPattern(), PublicKey: request.GetPublicKey(),
		Issued: timestamppb.New(now), IssuedBy: string(by),
	}
	if request.GetLifetime() != nil {
		access.Expires = timestamppb.New(now.Add(request.GetLifetime().AsDuration()))
	}
	_, err := c.records.Change(ctx, request.GetName(), func(held *pb.Access) (*pb.Access, error) {
		if inForce(held) {
			return nil, fmt.Errorf("there is a credential named %[1]s: choose another name, or run `natron access revoke %[1]s`", held.GetName())
		}
		access.FormerKeys = keysOf(held)
		return access, nil
	})
	return access, err
}

func checkAccessRequest(request *pb.AccessRequest) error {
	name, role := request.GetName(), request.GetRole()
	switch {
	case !credentialName.MatchString(name):
		return fmt.Errorf("%.70q cannot name a credential: use up to 64 letters, digits and, after the first, the marks _ . @ -", name)
	case slices.ContainsFunc(builtIn(), func(p bus.Principal) bool { return strings.EqualFold(name, string(p)) }):
		return fmt.Errorf("the name %s is the master's own: choose another", name)
	case role < pb.Role_ROLE_WATCH || role > pb.Role_ROLE_ADMIN:
		return errors.New("a credential needs a role: watch, operate or admin")
	case !nkeys.IsValidPublicUserKey(request.GetPublicKey()):
		return errors.New("a credential needs the public half of a NATS user key")
	case request.GetLifetime() != nil && request.GetLifetime().AsDuration() <= 0:
		return errors.New("a credential's lifetime must be above zero")
	case role == pb.Role_ROLE_WATCH:
		return bus.Pattern(request.GetPattern()).Check()
	case request.GetPattern() != "":
		return fmt.Errorf("only the watch role has a pattern; %s sees every event", bus.RoleName(role))
	}
	return nil
}

// Revoke ends the credential that has a name.
func (c *Credentials) Revoke(ctx context.Context, name string) (revoked *pb.Access, err error) {
	_, err = c.records.Change(ctx, name, func(held *pb.Access) (*pb.Access, error) {
		if !revocable(held) {
			return nil, fmt.Errorf("there is no credential named %.70q: see `natron access list`", name)
		}
		revoked = proto.CloneOf(held)
		revoked.Revoked = timestamppb.Now()
		return revoked, nil
	})
	return revoked, err
}

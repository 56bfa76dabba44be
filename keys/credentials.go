package keys

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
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
	bucket *streams.Bucket
	ended  func(bus.Principal)

	mu     sync.RWMutex
	byName map[string]credential
	// names has every public key that a name has had.
	names map[string]string
}

type credential struct {
	*pb.Access
	revision uint64
	expiry   *time.Timer
}

// OpenCredentials loads every credential, and follows changes until ctx ends. It calls ended, in a
// goroutine of its own, whenever one is revoked by any master or expires.
func OpenCredentials(ctx context.Context, bucket *streams.Bucket, ended func(bus.Principal)) (*Credentials, error) {
	c := &Credentials{bucket: bucket, byName: map[string]credential{}, names: map[string]string{}}
	c.ended = func(principal bus.Principal) {
		if ctx.Err() == nil {
			ended(principal)
		}
	}
	return c, bucket.Follow(ctx, accessPrefix, 1, c.follow)
}

// follow lets an entry that cannot be read admit nobody.
func (c *Credentials) follow(change streams.Change) error {
	name, err := bus.Unescape(strings.TrimPrefix(change.Key, accessPrefix))
	if err != nil {
		return err
	}
	access := &pb.Access{}
	if err = proto.Unmarshal(change.Value, access); err != nil {
		access, err = nil, fmt.Errorf("the credential %s cannot be read: %w", name, err)
	}
	c.remember(name, access, change.Revision)
	return err
}

func (c *Credentials) remember(name string, access *pb.Access, revision uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, now := c.byName[name], credential{Access: access, revision: revision}
	if revision <= old.revision {
		return
	}
	if old.expiry != nil {
		old.expiry.Stop()
	}
	if old.Access != nil && old.GetRevoked() == nil {
		go c.ended(bus.PrincipalOf(old.Access))
	}
	if inForce(access) && access.GetExpires() != nil {
		now.expiry = time.AfterFunc(time.Until(access.GetExpires().AsTime()), func() { c.ended(bus.PrincipalOf(access)) })
	}
	c.byName[name] = now
	for _, key := range keysOf(access) {
		c.names[key] = name
	}
}

func keysOf(access *pb.Access) []string {
	if access.GetPublicKey() == "" {
		return nil
	}
	return append(slices.Clone(access.GetFormerKeys()), access.GetPublicKey())
}

func inForce(access *pb.Access) bool {
	return access.GetPublicKey() != "" && access.GetRevoked() == nil && (access.GetExpires() == nil || time.Now().Before(access.GetExpires().AsTime()))
}

func (c *Credentials) named(name string) credential {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byName[name]
}

// heldBy returns a principal's credential if it is in force, or nil.
func (c *Credentials) heldBy(principal bus.Principal) *pb.Access {
	if access := c.named(principal.Name()).Access; inForce(access) && bus.PrincipalOf(access) == principal {
		return access
	}
	return nil
}

// nameOf returns the name that has a public key or once had it.
func (c *Credentials) nameOf(publicKey string) (name string, known bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	name, known = c.names[publicKey]
	return name, known
}

// List returns the credentials that have not been revoked, expired ones included, by name.
func (c *Credentials) List() []*pb.Access {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var list []*pb.Access
	for _, held := range c.byName {
		if held.GetPublicKey() != "" && held.GetRevoked() == nil {
			list = append(list, held.Access)
		}
	}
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
	held := c.named(request.GetName())
	if inForce(held.Access) {
		return nil, fmt.Errorf("there is a credential named %[1]s: choose another name, or run `natron access revoke %[1]s`", held.GetName())
	}
	now := time.Now()
	access := &pb.Access{
		Name: request.GetName(), Role: request.GetRole(), Pattern: request.GetPattern(), PublicKey: request.GetPublicKey(),
		Issued: timestamppb.New(now), IssuedBy: string(by), FormerKeys: keysOf(held.Access),
	}
	if request.GetLifetime() != nil {
		access.Expires = timestamppb.New(now.Add(request.GetLifetime().AsDuration()))
	}
	return access, c.write(ctx, access, held.revision)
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
func (c *Credentials) Revoke(ctx context.Context, name string) (*pb.Access, error) {
	held := c.named(name)
	if held.GetPublicKey() == "" || held.GetRevoked() != nil {
		return nil, fmt.Errorf("there is no credential named %.70q: see `natron access list`", name)
	}
	access := proto.CloneOf(held.Access)
	access.Revoked = timestamppb.Now()
	return access, c.write(ctx, access, held.revision)
}

// write stores a record over the revision that it was made from, which is zero for a new name.
func (c *Credentials) write(ctx context.Context, access *pb.Access, over uint64) error {
	data, err := proto.Marshal(access)
	if err != nil {
		return err
	}
	revision, err := c.bucket.Swap(ctx, accessPrefix+bus.Escape(access.GetName()), over, data)
	if streams.IsConflict(err) {
		return fmt.Errorf("another request has just changed the credential %s: look with `natron access list`, and try again", access.GetName())
	}
	if err != nil {
		return fmt.Errorf("storing the credential %s: %w", access.GetName(), err)
	}
	c.remember(access.GetName(), access, revision)
	return nil
}

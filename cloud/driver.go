package cloud

import (
	"context"
	"errors"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Driver translates between Natron and one provider's API. It does not wait, poll, retry or clean
// up: the lifecycle does, guided by ErrGone, ErrBusy and ErrUnsure. Any other error is final, and
// its text reaches the user. A Driver is safe for concurrent use.
type Driver interface {
	// Resolve checks an order against the provider and says what it would take. It changes nothing.
	// Only Name, Settings, LoginKey and Owner.Installation are set.
	Resolve(ctx context.Context, order Order) (*pb.Plan, error)

	// Make asks, once, for one resource of the plan, marked with the order's Owner and the
	// resource's role. It returns the resource with its id.
	Make(ctx context.Context, order Order, planned *pb.Resource) (*pb.Resource, error)

	// Boot does what is left between making the server and its first start. It may be called again
	// at any point, even on a running server. ErrBusy asks for that.
	Boot(ctx context.Context, order Order) error

	// Inspect reports on one server, or returns ErrGone.
	Inspect(ctx context.Context, server *pb.Resource) (*pb.Instance, error)

	// List returns every server that the provider's credentials see, from every page.
	List(ctx context.Context, detail Detail) ([]*pb.Instance, error)

	// Owned returns the resources that carry owner's marks, with role and create id. An empty
	// CreateID means all of the installation's, and an empty zone means every zone.
	Owned(ctx context.Context, owner Owner, zone string) ([]*pb.Resource, error)

	// Delete asks for a resource to be deleted. It returns ErrGone if it already is, and nil
	// without asking again if it is on its way.
	Delete(ctx context.Context, resource *pb.Resource) error

	// Exists reports whether a resource is still there.
	Exists(ctx context.Context, resource *pb.Resource) (bool, error)
}

// Detail says whether a listing needs Instance.Details, which take longer to make than all the rest.
type Detail bool

// A driver may give details even when asked to be Brief.
const (
	Brief Detail = false
	Full  Detail = true
)

// Vendor is a Driver for a real cloud, with an account, a catalogue and a power switch.
type Vendor interface {
	// Account names the account or project that the credentials reach, the same for any of its
	// tokens. It is empty if the provider will not tell.
	Account(ctx context.Context) (string, error)

	// Catalogue lists the images, sizes or locations on offer, by the name that a profile gives them.
	Catalogue(ctx context.Context, which pb.Catalogue) (*value.Map, error)

	// Power asks for a start, stop or reboot, and returns nil if the server is that way already.
	// From then on Inspect reports the server as changing until the action has ended.
	Power(ctx context.Context, server *pb.Resource, power pb.Power) error
}

// Dialer is a Driver whose machines are not reached over TCP.
type Dialer interface {
	// DialSSH connects to the SSH server of a machine.
	DialSSH(ctx context.Context, server *pb.Resource) (net.Conn, error)
}

// Remote is a Driver that talks to an API over HTTP.
type Remote interface {
	// APIURL returns where its requests go. It sends none.
	APIURL(ctx context.Context) (string, error)
}

// Errors that tell the lifecycle what to do next. Drivers wrap them.
var (
	// ErrGone means that the provider has no such resource.
	ErrGone = errors.New("no such resource")
	// ErrBusy means that nothing was done, and that the same call may work shortly.
	ErrBusy = errors.New("the provider is busy")
	// ErrUnsure means that a request may or may not have taken effect.
	ErrUnsure = errors.New("the provider gave no clear answer")
)

// Order is one machine to create.
type Order struct {
	Name  string
	Owner Owner
	// Settings is the machine's merged configuration, secrets included.
	Settings *value.Map
	// LoginKey must be able to log in once the machine has booted.
	LoginKey ssh.PublicKey
	Plan     *pb.Plan
	// Made holds the resources of the plan that exist so far.
	Made []*pb.Resource
	// UserData is for cloud-init: the user's own, merged with Natron's.
	UserData []byte
}

// Server returns the server among the resources made so far, or nil.
func (o Order) Server() *pb.Resource { return serverOf(o.Made) }

// Owner says whose a resource is. Both ids are 16 lower-case hexadecimal digits.
type Owner struct {
	Installation string
	CreateID     string
}

// Kind describes a driver to the worker.
type Kind struct {
	// Name is what `driver:` says in a provider.
	Name string
	// Settings names the settings that the driver knows, beyond those that every driver has.
	Settings []string
	// Existing says that the machines are hosts that no provider makes or lists.
	Existing bool
	// LoginUsers are tried on a machine whose plan names none, such as one that is adopted.
	LoginUsers []string
	// ListingLag is how long a new resource may be missing from the provider's listings.
	ListingLag time.Duration
	// Resume, if set, is called when a worker starts, for machines that depend on its host.
	Resume func(env Environment) error
	// Open returns a driver for a provider's settings, secrets included. It is called for each
	// operation, so it is quick and sends no request.
	Open func(provider *value.Map, env Environment) (Driver, error)
}

// Environment is what a worker's host offers its drivers.
type Environment struct {
	// ConfigDir and DataDir are the master's folders. Both hold secrets.
	ConfigDir string
	DataDir   string
	// BusAddress is the HOST:PORT at which this host reaches the bus.
	BusAddress string
	// Getenv looks up an environment variable.
	Getenv func(name string) (string, bool)
	// Accounts gives the HTTP clients for provider APIs.
	Accounts *Accounts
}

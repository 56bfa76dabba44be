package cloud

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/deploy"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Worker carries out operations and answers questions about providers. It alone reads
// credentials and key files, from its own host.
type Worker struct {
	Records     *Records
	Drivers     []Kind
	Environment Environment
	Secrets     Secrets
	// DeployKey logs in to cloud machines for which no key is configured.
	DeployKey ssh.Signer
	Fleet     Fleet
	Master    MasterAddress
	// Minion returns the binary for a CPU.
	Minion func(arch.Arch) (arch.Binary, error)
	// Dial opens the connections that find out who answers at an address named as the master's.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Sharing is nil for a worker that is alone.
	Sharing *Sharing
	// Intake, if set, can drain the questions.
	Intake *rpc.Intake
	Log    *zap.Logger

	address  workerAddress
	tasks    tasks
	doubts   doubts
	gateways deploy.Gateways
	verdicts verdicts
	// shared keeps a shared resource from being deleted while a create comes to rely on it.
	shared sync.RWMutex
	// lastUser, which shared guards, is the machine that last kept such a resource from being deleted.
	lastUser string
	// lastDeleted is the last such resource that this worker deleted.
	lastDeleted atomic.Pointer[pb.Resource]
}

// Secrets is what a worker needs of the installation's secret.
type Secrets interface {
	Sealer
	InstallationID() string
	// HostKeys returns the SSH host key to seed on a machine, and the one that replaces it.
	HostKeys(createID string) (seeded, lasting ed25519.PrivateKey)
}

// MasterAddress tells minions where their master is and how to know it.
type MasterAddress struct {
	// Advertise is HOST or HOST:PORT, or empty.
	Advertise string
	Port      int
	// Nodes has the HOST:PORT of each of a cluster's servers.
	Nodes []string
	// LoopbackOnly says that the bus listens nowhere else.
	LoopbackOnly bool
	// CA is the certificate to pin, as PEM.
	CA []byte
}

// Fleet is the master's side of a minion: its key, and whether it answers.
type Fleet interface {
	// Sync returns once Key knows what other masters and workers have stored.
	Sync(ctx context.Context) error
	// Key returns the accepted key of an id, or nil.
	Key(id string) *pb.MinionKey
	// CheckFree fails if an id has a key that this create did not seed.
	CheckFree(id, createID string) error
	// Enrol accepts a key. It replaces only one that the same create seeded.
	Enrol(ctx context.Context, key *pb.MinionKey) error
	// Revoke deletes this very key, if it is still there, and cuts its minion off.
	Revoke(ctx context.Context, key *pb.MinionKey) error
	// Ping makes one round trip to the minion with this key. Await repeats that until it works.
	Ping(ctx context.Context, key *pb.MinionKey) error
	Await(ctx context.Context, key *pb.MinionKey) error
	// Send starts a job on one minion, once for each key, and returns its id. AwaitJob returns when that no longer runs.
	Send(ctx context.Context, user bus.Principal, id, function, once string) (jid string, err error)
	AwaitJob(ctx context.Context, jid, id string) error
	// Retire has the minion remove itself from its host.
	Retire(ctx context.Context, key *pb.MinionKey) error
}

// loadFiles reads the cloud files afresh, which is done once for each request and each operation.
func (w *Worker) loadFiles() (*config.Files, error) { return config.Load(w.Environment.ConfigDir) }

func (w *Worker) kind(name string) (Kind, error) {
	var names []string
	for _, kind := range w.Drivers {
		if kind.Name == name {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	slices.Sort(names)
	return Kind{}, fmt.Errorf("there is no driver %q in Natron, which has %s", name, strings.Join(names, ", "))
}

// provider is an open driver with the settings that it was opened with.
type provider struct {
	Driver
	kind    Kind
	options options
}

func (w *Worker) open(driver string, settings *value.Map) (provider, error) {
	kind, err := w.kind(driver)
	if err != nil {
		return provider{}, err
	}
	opened := provider{kind: kind}
	if opened.options, err = optionsOf(settings, kind); err != nil {
		return provider{}, err
	}
	opened.Driver, err = kind.Open(settings, w.Environment)
	return opened, err
}

func (w *Worker) openConfigured(files *config.Files, configured config.Provider) (provider, error) {
	settings, err := files.ResolveSDB(configured.Settings, w.Environment.Getenv)
	if err != nil {
		return provider{}, err
	}
	return w.open(configured.Driver, settings)
}

// openRequested opens the driver with the settings that a machine would get.
func (w *Worker) openRequested(files *config.Files, request config.Request) (provider, error) {
	machine, err := files.Machine(request)
	if err != nil {
		return provider{}, err
	}
	return w.openConfigured(files, config.Provider{Driver: machine.Driver, Settings: machine.Settings})
}

// openRecorded opens the driver of a machine that exists, on the account that holds it. Any other
// account would report the machine as gone while it goes on being billed.
func (w *Worker) openRecorded(ctx context.Context, files *config.Files, record *Record) (config.Machine, provider, error) {
	machine, err := w.existingMachine(files, record.GetSpec())
	if err != nil {
		return machine, provider{}, err
	}
	opened, err := w.open(machine.Driver, machine.Settings)
	if err == nil && record.GetAccount() != "" {
		_, err = opened.account(ctx, record)
	}
	return machine, opened, err
}

// account returns the account that the credentials reach, unless the record names another.
func (p provider) account(ctx context.Context, record *Record) (string, error) {
	vendor, ok := p.Driver.(Vendor)
	if !ok {
		return "", nil
	}
	account, err := vendor.Account(ctx)
	if recorded := record.GetAccount(); err == nil && recorded != "" && account != "" && account != recorded {
		err = fmt.Errorf("the machine is in account %s, but provider %s now reaches account %s: give it credentials for the first",
			recorded, record.GetSpec().GetProvider(), account)
	}
	return account, err
}

// sideBySide calls ask for each item, but not for so many at once that they crowd a provider.
func sideBySide[T any](items []T, ask func(T)) {
	var asking errgroup.Group
	asking.SetLimit(16)
	for _, item := range items {
		asking.Go(func() error {
			ask(item)
			return nil
		})
	}
	_ = asking.Wait()
}

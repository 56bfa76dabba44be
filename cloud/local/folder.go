package local

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
)

// What a machine's folder holds.
const (
	recordFile = "machine.json"
	// lockFile is locked by the supervisor for as long as it lives. Unlike a stored pid, that cannot go stale.
	lockFile   = "lock"
	socketFile = "ssh.sock"
	logFile    = "log"
	// doomedFile appears when a destroy begins. From then on no supervisor starts.
	doomedFile = "destroying"
	// homeFolder is a plain machine's home.
	homeFolder = "home"
)

const recordFormat = 1

var idPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

type record struct {
	Format       int       `json:"format"`
	Name         string    `json:"name"`
	Installation string    `json:"installation"`
	Isolation    isolation `json:"isolation"`
	HostKeySeed  []byte    `json:"host_key_seed"`
}

func hostKey(seed []byte) (ssh.Signer, error) {
	return ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed))
}

// folder is the absolute path of one machine's state. Its last element is the machine's id.
type folder string

func (f folder) id() string              { return filepath.Base(string(f)) }
func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

func (f folder) create(name, installation string, isolation isolation) error {
	if f.has(recordFile) {
		return nil
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // never fails
	data, err := json.Marshal(record{Format: recordFormat, Name: name, Installation: installation, Isolation: isolation, HostKeySeed: seed})
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path(recordFile), data, 0o600, renameio.WithTempDir(string(f)))
}

func (f folder) record() (record, error) {
	var r record
	path := f.path(recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(data, &r)
	if r.Format > recordFormat {
		return r, fmt.Errorf("%s is from a newer Natron: upgrade, or destroy the machine", path)
	}
	known := slices.Contains([]isolation{privateNetwork, hostNetwork, plainFolder}, r.Isolation)
	if err != nil || r.Format != recordFormat || !known || len(r.HostKeySeed) != ed25519.SeedSize {
		return r, fmt.Errorf("%s is damaged: destroy the machine", path)
	}
	return r, nil
}

// claim takes the supervisor's lock, unless another process has it. The descriptor is never closed,
// so that a free lock means that the process has ended.
func (f folder) claim() (claimed bool, err error) {
	fd, err := unix.Open(f.path(lockFile), unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err == nil {
		err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		return false, &fs.PathError{Op: "lock", Path: f.path(lockFile), Err: err}
	}
	return err == nil, nil
}

// supervisor tells who holds the lock. The pid is 0 if it is outside this pid namespace.
func (f folder) supervisor() (pid int, running bool, err error) {
	lock, err := os.Open(f.path(lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	defer lock.Close()
	holder := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &holder); err != nil {
		return 0, false, &fs.PathError{Op: "test lock", Path: lock.Name(), Err: err}
	}
	return int(holder.Pid), holder.Type != unix.F_UNLCK, nil
}

// instance reports a machine with an unreadable record as broken, so that it can be listed and destroyed.
func (f folder) instance() (*pb.Instance, error) {
	instance := &pb.Instance{Id: f.id(), CreateId: f.id(), Name: f.id(), Arch: string(arch.Current())}
	r, unreadable := f.record()
	_, running, err := f.supervisor()
	switch {
	case err != nil:
		return nil, err
	case errors.Is(unreadable, fs.ErrNotExist):
		return nil, fmt.Errorf("local machine %s: %w", f.id(), cloud.ErrGone)
	case unreadable != nil:
		instance.State, instance.StateText = pb.InstanceState_INSTANCE_STATE_BROKEN, unreadable.Error()
		return instance, nil //nolint:nilerr // the state carries the error
	case f.has(doomedFile):
		instance.State, instance.StateText = pb.InstanceState_INSTANCE_STATE_TERMINATING, "terminating"
	case running:
		instance.State, instance.StateText = pb.InstanceState_INSTANCE_STATE_RUNNING, "running"
	default:
		instance.State, instance.StateText = pb.InstanceState_INSTANCE_STATE_STOPPED, "stopped"
	}
	key, err := hostKey(r.HostKeySeed)
	if err != nil {
		return nil, err
	}
	instance.Name, instance.Installation, instance.Size = r.Name, r.Installation, string(r.Isolation)
	instance.HostKeys = [][]byte{key.PublicKey().Marshal()}
	return instance, nil
}

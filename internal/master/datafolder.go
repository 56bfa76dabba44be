package master

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/keys"
)

// The master's entries in its data folder, which a minion on the same host shares.
const (
	formatFile    = "format"
	secretsFolder = "secrets"
	busFolder     = "bus"
	lockFile      = "master.lock"
	// lossFile keeps the master stopped after a loss that the server has since smoothed over.
	lossFile = "data-lost"
)

const (
	// dataFormat covers everything in the folder: files, streams and the messages in them.
	dataFormat = 1
	// unfinishedFormat stands in the format file until the first start has made everything.
	unfinishedFormat = "initialising"
)

// dataFolder is a master's data folder, locked.
type dataFolder struct {
	dir     string
	lock    *os.File
	secrets *keys.Secrets
	// fresh is true during the first start.
	fresh bool
}

func (f *dataFolder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *dataFolder) hasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Lstat(f.path(name))
		return err == nil
	})
}

// stamp ties the stores to the secrets.
func (f *dataFolder) stamp() []byte {
	return append([]byte(f.secrets.InstallationID()+"\n"), f.secrets.CA.PEM()...)
}

func (f *dataFolder) close() { f.lock.Close() }

// openDataFolder starts a new folder only where there is no trace of an earlier one.
func openDataFolder(dir string, clustered bool) (*dataFolder, error) {
	f := &dataFolder{dir: dir}
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		f.lock, err = os.OpenFile(f.path(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w; set root_dir in the master's configuration", err)
	}
	if err := unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		f.close()
		return nil, fmt.Errorf("another master is using %s: stop it, or give this one its own root_dir (%w)", dir, err)
	}
	open := f.open
	if clustered {
		open = f.openForCluster
	}
	if err := open(); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *dataFolder) open() error {
	if f.hasAny(joinedFile) {
		return fmt.Errorf("the data of %s is on a cluster: set bus_urls again, or restore a backup into a new root_dir", f.dir)
	}
	content, err := os.ReadFile(f.path(formatFile))
	switch format := strings.TrimSpace(string(content)); {
	case errors.Is(err, fs.ErrNotExist):
		if f.hasAny(secretsFolder, busFolder, bus.LocalCredentialFile) {
			return f.damaged(errors.New("the file `format` is missing"))
		}
		err = f.initialise()
	case err != nil:
	case format == unfinishedFormat:
		err = f.initialise()
	case format != strconv.Itoa(dataFormat):
		err = fmt.Errorf("%s has format %.20q, and this version reads %d: use the version that wrote it, or a later one", f.dir, format, dataFormat)
	}
	if err != nil {
		return err
	}
	if f.secrets, err = keys.LoadSecrets(f.path(secretsFolder)); err != nil {
		return f.damaged(err)
	}
	if cause, err := os.ReadFile(f.path(lossFile)); err == nil {
		return f.lost(errors.New(string(cause)))
	}
	// The server would make it anew, and the next start would then see less of what is wrong.
	if _, err := os.Stat(f.path(busFolder)); err != nil {
		return f.damaged(err)
	}
	return nil
}

// initialise may throw away an earlier first start, since that one never served anybody.
func (f *dataFolder) initialise() error {
	f.fresh = true
	if err := f.writeFormat(unfinishedFormat); err != nil {
		return err
	}
	return errors.Join(
		os.RemoveAll(f.path(secretsFolder)), keys.CreateSecrets(f.path(secretsFolder)), syncFolder(f.path(secretsFolder)),
		os.RemoveAll(f.path(busFolder)), os.Mkdir(f.path(busFolder), 0o700),
	)
}

func (f *dataFolder) writeFormat(format string) error {
	return errors.Join(renameio.WriteFile(f.path(formatFile), []byte(format+"\n"), 0o644), syncFolder(f.dir))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (f *dataFolder) damaged(cause error) error {
	return fmt.Errorf("the data folder %s is damaged: %w. Restore it from a backup; moving it aside starts a new master that no minion trusts", f.dir, cause)
}

func (f *dataFolder) lost(cause error) error {
	return fmt.Errorf("%w. To try going on with what is left, delete %s", f.damaged(cause), f.path(lossFile))
}

// prepareStreams makes the streams on the first start, and on any other checks that they are whole.
func (f *dataFolder) prepareStreams(ctx context.Context, js jetstream.JetStream, keepJobs time.Duration) error {
	stamp := f.stamp()
	if !f.fresh {
		if err := streams.Verify(ctx, js, stamp); errors.Is(err, streams.ErrLost) {
			return errors.Join(f.lost(err), renameio.WriteFile(f.path(lossFile), []byte(err.Error()), 0o644))
		} else if err != nil {
			return f.damaged(err)
		}
	}
	if err := streams.Create(ctx, js, keepJobs); err != nil || !f.fresh {
		return err
	}
	if err := streams.Mark(ctx, js, stamp); err != nil {
		return err
	}
	return f.writeFormat(strconv.Itoa(dataFormat))
}

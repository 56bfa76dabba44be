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
	// restoringFolder holds what a restore is building.
	restoringFolder = "restoring"
)

const (
	// dataFormat covers everything in the folder: files, streams and the messages in them.
	dataFormat = 1
	// unfinishedFormat stands in the format file until the first start has made everything.
	unfinishedFormat = "initialising"
)

var errInUse = errors.New("another master is using")

// dataFolder is a master's data folder.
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

func (f *dataFolder) takeLock() error {
	err := os.MkdirAll(f.dir, 0o755)
	if err == nil {
		f.lock, err = os.OpenFile(f.path(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot use the data folder: %w; set root_dir in the master's configuration", err)
	}
	if err := unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		f.close()
		return fmt.Errorf("%w %s: stop it, or give this one its own root_dir (%w)", errInUse, f.dir, err)
	}
	return nil
}

func (f *dataFolder) checkNotRestoring() error {
	if f.hasAny(restoringFolder) {
		return fmt.Errorf("a restore into %s has not ended: run `natron-master restore` again, or give it up by deleting %s", f.dir, f.path(restoringFolder))
	}
	return nil
}

// openDataFolder starts a new folder only where there is no trace of an earlier one.
func openDataFolder(dir string, clustered bool) (*dataFolder, error) {
	f := &dataFolder{dir: dir}
	if err := f.takeLock(); err != nil {
		return nil, err
	}
	open := f.open
	if clustered {
		open = f.openForCluster
	}
	err := f.checkNotRestoring()
	if err == nil {
		err = open()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *dataFolder) open() error {
	if f.hasAny(joinedFile) {
		return fmt.Errorf("the data of %s is on a cluster: set bus_urls again, or run `natron-master restore --replace` with a backup from it", f.dir)
	}
	format, err := f.readFormat()
	switch {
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
	if err := f.loadSecrets(); err != nil {
		return err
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

func (f *dataFolder) loadSecrets() (err error) {
	if f.secrets, err = keys.LoadSecrets(f.path(secretsFolder)); err != nil {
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

func (f *dataFolder) readFormat() (string, error) {
	content, err := os.ReadFile(f.path(formatFile))
	return strings.TrimSpace(string(content)), err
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
	return fmt.Errorf("the data folder %s is damaged: %w. Run `natron-master restore --replace` with a backup; moving it aside starts a new master that no minion trusts", f.dir, cause)
}

func (f *dataFolder) lost(cause error) error {
	return fmt.Errorf("%w. To try going on with what is left, delete %s", f.damaged(cause), f.path(lossFile))
}

// verifyStreams needs the lock, since a write from elsewhere would look like a loss.
func (f *dataFolder) verifyStreams(ctx context.Context, js jetstream.JetStream) error {
	if err := streams.Verify(ctx, js, f.stamp()); errors.Is(err, streams.ErrLost) {
		return errors.Join(f.lost(err), renameio.WriteFile(f.path(lossFile), []byte(err.Error()), 0o644))
	} else if err != nil {
		return f.damaged(err)
	}
	return nil
}

// prepareStreams makes the streams on the first start, and on any other checks that they are whole.
func (f *dataFolder) prepareStreams(ctx context.Context, js jetstream.JetStream, keepJobs time.Duration) error {
	if !f.fresh {
		if err := f.verifyStreams(ctx, js); err != nil {
			return err
		}
	}
	if err := streams.Create(ctx, js, keepJobs); err != nil || !f.fresh {
		return err
	}
	if err := streams.Mark(ctx, js, f.stamp()); err != nil {
		return err
	}
	return f.writeFormat(strconv.Itoa(dataFormat))
}

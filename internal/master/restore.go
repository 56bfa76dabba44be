package master

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/backup"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// RestoreOptions say how far a restore may go.
type RestoreOptions struct {
	// Replace allows it to take the place of an installation.
	Replace bool
	// SecretsOnly readies this host for a cluster, and leaves the cluster alone.
	SecretsOnly bool
}

// restoration is one restore. It builds a whole data folder inside the real one, and then moves that
// into place. While that folder exists, no master starts.
type restoration struct {
	*Master
	RestoreOptions
	contents       *backup.Contents
	folder, staged *dataFolder
	// keepFolder is set if this host is one of the cluster's already, or the one that moves there.
	keepFolder bool
	report     Restored
}

// Restore brings back the installation in a backup: into the data folder or, with bus_urls, onto the cluster.
// It writes nothing unless the whole file is good. If it is interrupted, it can be run again.
func Restore(ctx context.Context, config Config, path string, options RestoreOptions) (*Restored, error) {
	r := &restoration{Master: newMaster(config), RestoreOptions: options, folder: &dataFolder{dir: config.Settings.DataDir()}}
	if options.SecretsOnly && !r.clustered() {
		return nil, errors.New("--secrets-only is for the hosts of a cluster: set bus_urls, or leave it out")
	}
	if err := r.read(path); err != nil {
		return nil, err
	}
	if err := r.folder.takeLock(); err != nil {
		return nil, err
	}
	defer r.folder.close()
	defer r.Stop()
	steps := []func(context.Context) error{r.checkFolder, r.stage, r.fillFolder, r.moveIn}
	if options.SecretsOnly {
		steps = []func(context.Context) error{r.checkFolder, r.stage, r.moveIn}
	} else if r.clustered() {
		steps = []func(context.Context) error{r.checkFolder, r.checkTarget, r.stage, r.moveIn, r.fillCluster}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return &r.report, nil
}

func (r *restoration) read(path string) (err error) {
	if r.contents, err = backup.Read(path); err != nil {
		return err
	}
	r.secrets, err = keys.ParseSecrets(r.contents.Parts[pb.BackupPart_BACKUP_PART_SECRET])
	if err = errors.Join(err, cloud.Hold(r.contents.Parts[pb.BackupPart_BACKUP_PART_RECORD])); err != nil {
		return fmt.Errorf("%s cannot be used: %w", path, err)
	}
	r.staged = &dataFolder{dir: r.folder.path(restoringFolder), secrets: r.secrets}
	r.report = Restored{Made: r.contents.Made, SecretsOnly: r.SecretsOnly}
	return nil
}

// restoredEntries is what a restore replaces in a data folder. They come in by this order, and leave backwards.
func restoredEntries() []string {
	return []string{secretsFolder, busFolder, cloud.GatewayPinsFile, bus.LocalCredentialFile, lossFile, joinedFile, formatFile}
}

func (r *restoration) checkFolder(context.Context) error {
	r.keepFolder = r.clustered() && r.folder.loadSecrets() == nil && bytes.Equal(r.folder.stamp(), r.staged.stamp())
	if r.Replace || r.keepFolder || !r.folder.hasAny(restoredEntries()...) {
		return nil
	}
	return fmt.Errorf("%s holds an installation: restore into another root_dir, or add --replace to set that one aside", r.folder.dir)
}

func (r *restoration) checkTarget(ctx context.Context) error {
	js, err := r.logInToCluster(ctx)
	if err != nil {
		return fmt.Errorf("%w. `natron-master restore --secrets-only` gives this host those of the backup", err)
	}
	return r.awaitCluster(ctx, func() error {
		if occupied, err := streams.Occupied(ctx, js); err != nil {
			return err
		} else if occupied && !r.Replace {
			return backoff.Permanent(errors.New("the cluster holds an installation: add --replace to delete that, or --secrets-only to let this host join it"))
		}
		inUse, err := streams.InUse(ctx, js)
		if inUse {
			return backoff.Permanent(errors.New("a master or a worker is running on the cluster: stop them all first"))
		}
		return err
	})
}

// stage empties the folder that an interrupted restore has left, and never removes it.
func (r *restoration) stage(context.Context) error {
	if err := errors.Join(os.MkdirAll(r.staged.dir, 0o700), syncFolder(r.folder.dir)); err != nil {
		return err
	}
	for _, name := range restoredEntries() {
		if err := os.RemoveAll(r.staged.path(name)); err != nil {
			return err
		}
	}
	err := errors.Join(keys.WriteSecrets(r.staged.path(secretsFolder), r.secrets.Files()), syncFolder(r.staged.path(secretsFolder)))
	if pins := r.contents.Parts[pb.BackupPart_BACKUP_PART_GATEWAYS][""]; pins != nil {
		err = errors.Join(err, renameio.WriteFile(r.staged.path(cloud.GatewayPinsFile), pins, 0o600))
	}
	if r.clustered() {
		// With this, the host never takes an empty cluster for a new one.
		err = errors.Join(err, renameio.WriteFile(r.staged.path(joinedFile), nil, 0o644))
	}
	return err
}

func (r *restoration) fillFolder(ctx context.Context) error {
	if err := os.Mkdir(r.staged.path(busFolder), 0o700); err != nil {
		return err
	}
	defer r.Stop()
	js, err := r.openAside(r.staged.path(busFolder))
	if err == nil {
		err = r.fill(ctx, js)
	}
	if err != nil {
		return err
	}
	r.compare(ctx, js)
	return r.staged.writeFormat(strconv.Itoa(dataFormat))
}

func (r *restoration) fillCluster(ctx context.Context) error {
	js, err := streams.OpenCluster(r.conns[bus.AccountCore])
	if err != nil {
		return err
	}
	if err := r.awaitCluster(ctx, func() error {
		if err := streams.BeginRestore(ctx, js); err != nil {
			return err
		}
		return r.fill(ctx, js)
	}); err != nil {
		return err
	}
	r.compare(ctx, js)
	return r.awaitCluster(ctx, func() error { return streams.EndRestore(ctx, js) })
}

func (r *restoration) fill(ctx context.Context, js jetstream.JetStream) error {
	if err := streams.Create(ctx, js, r.Settings.KeepJobs); err != nil {
		return err
	}
	if err := streams.Mark(ctx, js, r.staged.stamp()); err != nil {
		return err
	}
	for _, part := range []pb.BackupPart{pb.BackupPart_BACKUP_PART_KEY, pb.BackupPart_BACKUP_PART_RECORD, pb.BackupPart_BACKUP_PART_REPORT} {
		if err := streams.Load(ctx, js, part, r.contents.Parts[part]); err != nil {
			return err
		}
	}
	if err := streams.BeginEpoch(ctx, js); err != nil {
		return err
	}
	return r.review(ctx, js)
}

// moveIn deletes nothing that was in the data folder.
func (r *restoration) moveIn(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("the restore was interrupted: run it again (%w)", err)
	}
	if !r.keepFolder {
		if err := r.setAside(); err != nil {
			return err
		}
	}
	for _, name := range restoredEntries() {
		if r.staged.hasAny(name) && !r.folder.hasAny(name) {
			if err := os.Rename(r.staged.path(name), r.folder.path(name)); err != nil {
				return err
			}
		}
	}
	if err := syncFolder(r.folder.dir); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(r.staged.dir), syncFolder(r.folder.dir))
}

func (r *restoration) setAside() (err error) {
	if !r.folder.hasAny(restoredEntries()...) {
		return nil
	}
	if r.report.Replaced, err = os.MkdirTemp(r.folder.dir, time.Now().UTC().Format("replaced-20060102T150405Z-")); err != nil {
		return err
	}
	for _, name := range slices.Backward(restoredEntries()) {
		if r.folder.hasAny(name) {
			if err := os.Rename(r.folder.path(name), filepath.Join(r.report.Replaced, name)); err != nil {
				return err
			}
		}
	}
	return syncFolder(r.report.Replaced)
}

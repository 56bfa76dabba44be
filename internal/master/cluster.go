package master

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/keys"
)

const (
	// joinedFile says that this host has seen its installation's data on the cluster.
	joinedFile = "cluster-joined"
	// clusterWait is how long a starting master waits for the nodes and their elections.
	clusterWait = 2 * time.Minute
)

func (m *Master) clustered() bool { return len(m.Settings.BusURLs) > 0 }

// NodeConfig returns the configuration of one of the nodes in bus_urls, and writes its certificate and
// key into dir. If this host has no secrets yet, it makes them.
func NodeConfig(configured settings.Master, node, dir string) (string, error) {
	if len(configured.BusURLs) < 3 {
		return "", errors.New("list the cluster's nodes, three or more, as bus_urls in the master's configuration")
	}
	node, err := settings.BusAddress(node)
	if err != nil || !slices.Contains(configured.BusURLs, node) {
		return "", errors.Join(err, fmt.Errorf("name one of the nodes in bus_urls: %s", strings.Join(configured.BusURLs, ", ")))
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	secrets, err := foundSecrets(configured.DataDir())
	if err != nil {
		return "", err
	}
	// Stock clients check the name that they dialled, and so do the other nodes.
	host, _, _ := net.SplitHostPort(node)
	certificate, key, err := secrets.CA.NodeCertificate(append(advertisedHosts(configured), host))
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return "", err
	}
	for name, content := range map[string][]byte{server.NodeCAFile: secrets.CA.PEM(), server.NodeCertificateFile: certificate, server.NodeKeyFile: key} {
		if err := renameio.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return "", err
		}
	}
	return server.Config{Host: configured.Interface, Issuer: secrets.Issuer(), MasterKey: secrets.MasterKey}.NodeConfig(node, configured.BusURLs, dir)
}

// foundSecrets makes new secrets only in a folder with no trace of an installation. It takes no lock,
// so that it works beside a running master.
func foundSecrets(dataDir string) (*keys.Secrets, error) {
	f := &dataFolder{dir: dataDir}
	if !f.hasAny(formatFile, secretsFolder, busFolder, joinedFile, bus.LocalCredentialFile) {
		if err := errors.Join(os.MkdirAll(dataDir, 0o755), keys.CreateSecrets(f.path(secretsFolder)), syncFolder(f.path(secretsFolder))); err != nil {
			return nil, err
		}
	}
	secrets, err := keys.LoadSecrets(f.path(secretsFolder))
	if err != nil {
		return nil, f.damaged(err)
	}
	return secrets, nil
}

// openForCluster needs only the secrets, since all else is on the nodes.
func (f *dataFolder) openForCluster() (err error) {
	if !f.hasAny(secretsFolder) {
		return fmt.Errorf("%s is missing: copy it from another master or, for a new cluster, run `natron-master bus-config`", f.path(secretsFolder))
	}
	if f.secrets, err = keys.LoadSecrets(f.path(secretsFolder)); err != nil {
		return f.damaged(err)
	}
	return nil
}

func (m *Master) joinCluster(ctx context.Context, folder *dataFolder) (jetstream.JetStream, error) {
	cluster := server.NewCluster(m.busConfig(), m.Settings.BusURLs, m.secrets.CA.PEM())
	if err := m.awaitCluster(ctx, func() error { return m.connect(cluster.Connect) }); err != nil {
		return nil, fmt.Errorf("cannot log in to the bus at %s: %w; run its nodes with what `natron-master bus-config` prints for these secrets",
			strings.Join(m.Settings.BusURLs, ", "), err)
	}
	js, err := streams.OpenCluster(m.conns[bus.AccountCore])
	if err != nil {
		return nil, err
	}
	if err := m.awaitCluster(ctx, func() error { return folder.prepareCluster(ctx, js, m.Settings.KeepJobs) }); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	m.undo = append(m.undo, stop)
	return js, server.WatchPeers(watching, m.conns[bus.AccountSystem], slices.Collect(maps.Values(m.conns)), m.Log)
}

// awaitCluster repeats a step of the start while the nodes come up.
func (m *Master) awaitCluster(ctx context.Context, step func() error) error {
	var said string
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, step() },
		backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(clusterWait),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if err.Error() != said {
				said = err.Error()
				m.Log.Info("waiting for the bus", zap.Error(err))
			}
		}))
	return err
}

// prepareCluster makes the streams on a new cluster, unless this host knows of data that should be there.
func (f *dataFolder) prepareCluster(ctx context.Context, js jetstream.JetStream, keepJobs time.Duration) error {
	marked, err := streams.Marked(ctx, js, f.stamp())
	switch {
	case errors.Is(err, streams.ErrForeign):
		return backoff.Permanent(fmt.Errorf("the cluster's data cannot be used: %w", err))
	case err != nil:
		return err
	case !marked && f.hasAny(joinedFile):
		return backoff.Permanent(fmt.Errorf("the cluster has lost this installation's data: bring its nodes' stores back, or run `natron-master restore`; deleting %s starts afresh, with no keys", f.path(joinedFile)))
	case !marked && f.hasAny(busFolder):
		return backoff.Permanent(fmt.Errorf("the keys and machines are in %s, and the cluster is empty: move them with `natron-master backup` and `restore`", f.path(busFolder)))
	}
	if err := streams.Create(ctx, js, keepJobs); err != nil {
		return err
	}
	if err := streams.Mark(ctx, js, f.stamp()); err != nil || f.hasAny(joinedFile) {
		return err
	}
	return backoff.Permanent(renameio.WriteFile(f.path(joinedFile), nil, 0o644))
}

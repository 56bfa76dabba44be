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
	if !f.hasAny(formatFile, secretsFolder, busFolder, joinedFile, restoringFolder, bus.LocalCredentialFile) {
		if err := errors.Join(os.MkdirAll(dataDir, 0o755), keys.CreateSecrets(f.path(secretsFolder)), syncFolder(f.path(secretsFolder))); err != nil {
			return nil, err
		}
	}
	if err := f.checkNotRestoring(); err != nil {
		return nil, err
	}
	err := f.loadSecrets()
	return f.secrets, err
}

// openForCluster needs only the secrets, since all else is on the nodes.
func (f *dataFolder) openForCluster() error {
	if !f.hasAny(secretsFolder) {
		return fmt.Errorf("%s is missing: copy it from another master or, for a new cluster, run `natron-master bus-config`", f.path(secretsFolder))
	}
	return f.loadSecrets()
}

func (m *Master) logInToCluster(ctx context.Context) (jetstream.JetStream, error) {
	cluster := server.NewCluster(m.busConfig(), m.Settings.BusURLs, m.secrets.CA.PEM())
	if err := m.awaitCluster(ctx, func() error { return m.connect(cluster.Connect) }); err != nil {
		return nil, fmt.Errorf("cannot log in to the bus at %s: %w; run its nodes with what `natron-master bus-config` prints for these secrets",
			strings.Join(m.Settings.BusURLs, ", "), err)
	}
	return streams.OpenCluster(m.conns[bus.AccountCore])
}

func (m *Master) joinCluster(ctx context.Context, folder *dataFolder) (jetstream.JetStream, error) {
	js, err := m.logInToCluster(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.awaitCluster(ctx, func() error { return folder.prepareCluster(ctx, js, m.Settings.KeepJobs) }); err != nil {
		return nil, err
	}
	m.checkNodeCertificate()
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	m.undo = append(m.undo, stop)
	return js, server.WatchPeers(watching, m.conns[bus.AccountSystem], slices.Collect(maps.Values(m.conns)), m.Log)
}

// checkNodeCertificate tells of a changed advertise, which a stock server cannot follow by itself.
func (m *Master) checkNodeCertificate() {
	state, err := m.conns[bus.AccountCore].TLSConnectionState()
	for _, host := range advertisedHosts(m.Settings) {
		if err == nil && state.PeerCertificates[0].VerifyHostname(host) != nil {
			m.Log.Warn("a node's certificate lacks the host in advertise, so stock NATS clients will refuse it: run `natron-master bus-config` for each node again, and reload it",
				zap.String("host", host))
		}
	}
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

// checkCluster reports whether the cluster has this installation's data. Another's, or half a restore, is an error.
func (f *dataFolder) checkCluster(ctx context.Context, js jetstream.JetStream) (marked bool, err error) {
	if restoring, err := streams.Restoring(ctx, js); err != nil {
		return false, err
	} else if restoring {
		return false, backoff.Permanent(errors.New("a restore onto the cluster has not ended: wait for it, or run `natron-master restore` again"))
	}
	if marked, err = streams.Marked(ctx, js, f.stamp()); errors.Is(err, streams.ErrForeign) {
		return false, backoff.Permanent(fmt.Errorf("the cluster's data cannot be used: %w", err))
	}
	return marked, err
}

// prepareCluster makes the streams on a new cluster, unless this host knows of data that should be there.
func (f *dataFolder) prepareCluster(ctx context.Context, js jetstream.JetStream, keepJobs time.Duration) error {
	marked, err := f.checkCluster(ctx, js)
	switch {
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

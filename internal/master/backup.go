package master

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/backup"
	pb "github.com/natron-fleet/natron/proto"
)

// Backup writes the installation's secrets, keys, records and reports to a file, whether a master runs or not.
func Backup(ctx context.Context, config Config, path string) error {
	m := newMaster(config)
	defer m.Stop()
	folder := &dataFolder{dir: config.Settings.DataDir()}
	js, err := m.reachStores(ctx, folder)
	if err != nil {
		return err
	}
	if err := backup.Write(path, func(add func(*pb.BackupEntry) error) error {
		if err := folder.addFiles(add); err != nil {
			return err
		}
		return streams.Snapshot(ctx, js, add)
	}); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// newMaster returns a master that serves nobody, for work on its stores.
func newMaster(config Config) *Master {
	return &Master{Config: config, port: config.Settings.BusPort, conns: map[string]*nats.Conn{}}
}

// reachStores returns the stores of a folder's installation, wherever they are.
func (m *Master) reachStores(ctx context.Context, folder *dataFolder) (jetstream.JetStream, error) {
	if err := folder.checkNotRestoring(); err != nil {
		return nil, err
	}
	if format, _ := folder.readFormat(); format == unfinishedFormat || !folder.hasAny(formatFile, secretsFolder) {
		return nil, fmt.Errorf("no master has run in %s: run this as the master's user, or name its configuration with -c", folder.dir)
	}
	// A master that is about to move has bus_urls already, and its data still here.
	if m.clustered() && (folder.hasAny(joinedFile) || !folder.hasAny(busFolder)) {
		return m.reachCluster(ctx, folder)
	}
	if err := folder.takeLock(); errors.Is(err, errInUse) {
		return m.reachRunning(folder)
	} else if err != nil {
		return nil, err
	}
	m.undo = append(m.undo, folder.close)
	if err := folder.open(); err != nil {
		return nil, err
	}
	m.secrets = folder.secrets
	js, err := m.openAside(folder.path(busFolder))
	if err != nil {
		return nil, err
	}
	// The server has just smoothed over any loss, so the master must hear of it from here.
	return js, folder.verifyStreams(ctx, js)
}

func (m *Master) reachCluster(ctx context.Context, folder *dataFolder) (jetstream.JetStream, error) {
	if err := folder.openForCluster(); err != nil {
		return nil, err
	}
	m.secrets = folder.secrets
	js, err := m.logInToCluster(ctx)
	if err != nil {
		return nil, err
	}
	return js, m.awaitCluster(ctx, func() error {
		marked, err := folder.checkCluster(ctx, js)
		if err == nil && !marked {
			return backoff.Permanent(errors.New("the cluster has no data to back up"))
		}
		return err
	})
}

// reachRunning logs in to a master's own bus, as a second master would.
func (m *Master) reachRunning(folder *dataFolder) (jetstream.JetStream, error) {
	var conn *nats.Conn
	credential, err := bus.ReadCredential(folder.path(bus.LocalCredentialFile))
	if err == nil {
		err = folder.loadSecrets()
	}
	if err == nil {
		m.secrets = folder.secrets
		conn, err = server.NewCluster(m.busConfig(), strings.Split(credential.Address, ","), m.secrets.CA.PEM()).Connect(bus.AccountCore)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is in use, and no master answers for it: %w; try again once the master, or another backup, is ready", folder.dir, err)
	}
	m.undo = append(m.undo, conn.Close)
	return streams.Open(conn)
}

// openAside runs a bus on a store, at an address that no minion knows.
func (m *Master) openAside(store string) (jetstream.JetStream, error) {
	config := m.busConfig()
	config.Host, config.StoreDir, config.Certificate = "127.0.0.1", store, m.secrets.CA.ServerCertificates(nil, time.Now)
	embedded, err := server.Start(config)
	if err != nil {
		return nil, err
	}
	m.undo = append(m.undo, embedded.Stop)
	if err := m.connect(embedded.Connect); err != nil {
		return nil, err
	}
	return streams.Open(m.conns[bus.AccountCore])
}

func (f *dataFolder) addFiles(add func(*pb.BackupEntry) error) error {
	for name, content := range f.secrets.Files() {
		if err := add(&pb.BackupEntry{Part: pb.BackupPart_BACKUP_PART_SECRET, Name: name, Data: content}); err != nil {
			return err
		}
	}
	pins, err := os.ReadFile(f.path(cloud.GatewayPinsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return add(&pb.BackupEntry{Part: pb.BackupPart_BACKUP_PART_GATEWAYS, Data: pins})
}

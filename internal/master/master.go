// Package master is the daemon. It wires the embedded bus to the keys, the jobs and a cloud worker,
// and answers operators and minions.
package master

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/keys"
)

// Config is what a master is made of.
type Config struct {
	Settings settings.Master
	Drivers  []cloud.Kind
	// Minion returns the binary for a CPU.
	Minion func(arch.Arch) (arch.Binary, error)
	// WorkerOnly leaves operators and minions to the cluster's masters.
	WorkerOnly bool
	// Ready, if set, is called each time that the master has started.
	Ready func()
	Log   *zap.Logger
}

// Master is a running master.
type Master struct {
	Config
	// Worker answers questions about providers from the start. It takes operations once Work is called.
	Worker *cloud.Worker

	secrets *keys.Secrets
	// port is the one that minions dial, unless advertise has another.
	port int
	// conns has the master's connection to each account.
	conns map[string]*nats.Conn
	// whole ends when the embedded server can no longer write.
	whole context.Context
	door  door
	// admit has the embedded server let clients in.
	admit func()
	// drain is set once the services run.
	drain func()
	// undo is run backwards by Stop.
	undo []func()
}

// restartPause keeps a disk that fails every write from spinning the master.
const restartPause = time.Second

// Run runs a master with its cloud worker until ctx ends, and then drains it. After a write to the disk has
// failed, it starts again.
func Run(ctx context.Context, config Config) error {
	for ctx.Err() == nil {
		m, err := Start(ctx, config)
		if err != nil && ctx.Err() != nil && errors.Is(err, context.Canceled) {
			break
		} else if err != nil {
			return err
		}
		if err := m.work(ctx); m.whole.Err() == nil {
			return err
		}
		m.Log.Error("a write to the disk failed, so the master starts again", zap.Error(context.Cause(m.whole)))
		_ = process.Sleep(ctx, restartPause) // The loop ends with ctx.
	}
	return nil
}

// work stops the master when it returns.
func (m *Master) work(ctx context.Context) error {
	defer m.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.whole, cancel)()
	err := m.Worker.Work(ctx)
	m.Drain()
	return err
}

// Drain takes no more requests, and returns once those under way are answered, within 14 seconds. Call Stop next.
func (m *Master) Drain() {
	m.drain()
}

// Start returns once minions and operators are being served.
func Start(ctx context.Context, config Config) (*Master, error) {
	for _, warning := range config.Settings.Warnings {
		config.Log.Warn(warning)
	}
	// A cluster may hold an election at any step.
	patience, cancel := context.WithTimeout(ctx, clusterWait)
	defer cancel()
	var m *Master
	if err := streams.Persist(patience, func() error {
		m = &Master{Config: config, port: config.Settings.BusPort, conns: map[string]*nats.Conn{}, whole: context.Background(), admit: func() {}, drain: func() {}}
		err := m.start(ctx)
		if err != nil {
			m.Stop()
		}
		return err
	}); err != nil {
		return nil, err
	}
	role := "master"
	if m.WorkerOnly {
		role = "worker"
	}
	address := strings.Join(m.Addresses(), ",")
	if !m.clustered() {
		address = net.JoinHostPort(cmp.Or(m.Settings.Interface, "*"), strconv.Itoa(m.port))
	}
	m.Log.Info(role+" is ready", zap.String("address", address), zap.String("config", m.Settings.Dir), zap.String("data", m.Settings.DataDir()))
	if m.Ready != nil {
		m.Ready()
	}
	return m, nil
}

func (m *Master) start(ctx context.Context) error {
	if m.WorkerOnly && !m.clustered() {
		return errors.New("a worker runs apart only on a cluster: set bus_urls; a master with its own bus has a worker in it")
	}
	folder, err := openDataFolder(m.Settings.DataDir(), m.clustered())
	if err != nil {
		return err
	}
	m.undo = append(m.undo, folder.close)
	m.secrets = folder.secrets
	js, err := m.openBus(ctx, folder)
	if err != nil {
		return err
	}
	// The services outlive ctx, so that the worker can use them while it stops.
	services, cancel := context.WithCancel(context.WithoutCancel(ctx))
	m.undo = append(m.undo, cancel)
	if err := m.startServices(services, js); err != nil {
		return err
	}
	return m.writeCredential()
}

// openBus returns once the master is logged in and the stores are whole.
func (m *Master) openBus(ctx context.Context, folder *dataFolder) (jetstream.JetStream, error) {
	if m.clustered() {
		return m.joinCluster(ctx, folder)
	}
	room, err := m.openRoom(ctx)
	if err != nil {
		return nil, err
	}
	hostName, _ := os.Hostname()
	hosts := append(advertisedHosts(m.Settings), "localhost", "127.0.0.1", "::1", cmp.Or(hostName, "localhost"), m.localHost())
	config := m.busConfig()
	config.Port, config.StoreDir, config.Certificate = m.Settings.BusPort, folder.path(busFolder), m.secrets.CA.ServerCertificates(hosts, time.Now)
	embedded, err := server.Start(config)
	if err != nil {
		return nil, err
	}
	m.port, m.whole, m.admit, m.undo = embedded.Port(), embedded.Whole(), embedded.Open, append(m.undo, embedded.Stop)
	if err := m.connect(embedded.Connect); err != nil {
		return nil, err
	}
	js, err := streams.Open(m.conns[bus.AccountCore])
	if err != nil {
		return nil, err
	}
	js = room.Guard(js)
	return js, folder.prepareStreams(ctx, js, m.Settings.KeepJobs)
}

func (m *Master) busConfig() server.Config {
	return server.Config{Host: m.Settings.Interface, Issuer: m.secrets.Issuer(), MasterKey: m.secrets.MasterKey, Log: m.Log}
}

func advertisedHosts(configured settings.Master) []string {
	advertised, err := settings.HostPort(configured.Advertise, settings.DefaultBusPort)
	if err != nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(advertised)
	return []string{host}
}

// connect logs in to each account in which the master has no connection yet.
func (m *Master) connect(login func(account string) (*nats.Conn, error)) error {
	for _, account := range server.MasterAccounts() {
		if m.conns[account] != nil {
			continue
		}
		conn, err := login(account)
		if err != nil {
			return err
		}
		m.conns[account], m.undo = conn, append(m.undo, conn.Close)
	}
	return nil
}

// localHost is the address at which this host reaches its own bus.
func (m *Master) localHost() string {
	if address, err := netip.ParseAddr(m.Settings.Interface); m.Settings.Interface == "" || err == nil && address.IsUnspecified() {
		return "127.0.0.1"
	}
	return m.Settings.Interface
}

// Addresses has each HOST:PORT at which this host reaches the bus.
func (m *Master) Addresses() []string {
	if m.clustered() {
		return m.Settings.BusURLs
	}
	return []string{net.JoinHostPort(m.localHost(), strconv.Itoa(m.port))}
}

// Address is the first of Addresses.
func (m *Master) Address() string { return m.Addresses()[0] }

func (m *Master) writeCredential() error {
	seed, err := m.secrets.AdminKey().Seed()
	if err != nil {
		return err
	}
	credential := bus.Credential{Principal: keys.Admin, Address: strings.Join(m.Addresses(), ","), CA: string(m.secrets.CA.PEM()), Seed: string(seed)}
	return credential.Write(filepath.Join(m.Settings.DataDir(), bus.LocalCredentialFile))
}

// Stop ends the master. Unfinished operations resume at the next start.
func (m *Master) Stop() {
	for _, undo := range slices.Backward(m.undo) {
		undo()
	}
	m.undo = nil
}

// Package master is the daemon. It wires the embedded bus to the keys, the jobs and a cloud worker,
// and answers operators and minions.
package master

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/keys"
)

// Config is what a master is made of.
type Config struct {
	Settings settings.Master
	Drivers  []cloud.Kind
	// Minion returns the binary for a CPU.
	Minion func(arch.Arch) (arch.Binary, error)
	Log    *zap.Logger
}

// Master is a running master.
type Master struct {
	Config
	// Worker answers questions about providers from the start. It takes operations once Work is called.
	Worker *cloud.Worker

	secrets *keys.Secrets
	server  *server.Server
	// conns has the master's connection to each account.
	conns map[string]*nats.Conn
	// undo is run backwards by Stop.
	undo []func()
}

// Run runs a master with its cloud worker until ctx ends.
func Run(ctx context.Context, config Config) error {
	m, err := Start(ctx, config)
	if err != nil {
		return err
	}
	defer m.Stop()
	return m.Worker.Work(ctx)
}

// Start returns once minions and operators are being served.
func Start(ctx context.Context, config Config) (*Master, error) {
	m := &Master{Config: config, conns: map[string]*nats.Conn{}}
	for _, warning := range config.Settings.Warnings {
		m.Log.Warn(warning)
	}
	if err := m.start(ctx); err != nil {
		m.Stop()
		return nil, err
	}
	m.Log.Info("master is ready", zap.String("address", m.Address()), zap.String("data", config.Settings.DataDir()))
	return m, nil
}

func (m *Master) start(ctx context.Context) error {
	folder, err := openDataFolder(m.Settings.DataDir())
	if err != nil {
		return err
	}
	m.undo = append(m.undo, folder.close)
	m.secrets = folder.secrets
	if err := m.startBus(folder.path(busFolder)); err != nil {
		return err
	}
	// The services outlive ctx, so that the worker can use them while it stops.
	services, cancel := context.WithCancel(context.WithoutCancel(ctx))
	m.undo = append(m.undo, cancel)
	js, err := streams.Open(m.conns[bus.AccountCore])
	if err != nil {
		return err
	}
	if err := folder.prepareStreams(ctx, js, m.Settings.KeepJobs); err != nil {
		return err
	}
	if err := m.startServices(services, js); err != nil {
		return err
	}
	return m.writeCredential()
}

func (m *Master) startBus(storeDir string) (err error) {
	hostName, _ := os.Hostname()
	hosts := []string{"localhost", "127.0.0.1", "::1", cmp.Or(hostName, "localhost"), m.localHost()}
	if advertised, err := settings.HostPort(m.Settings.Advertise, settings.DefaultBusPort); err == nil {
		host, _, _ := net.SplitHostPort(advertised)
		hosts = append(hosts, host)
	}
	m.server, err = server.Start(server.Config{
		Host: m.Settings.Interface, Port: m.Settings.BusPort, StoreDir: storeDir,
		Certificate: m.secrets.CA.ServerCertificates(hosts, time.Now),
		Issuer:      m.secrets.Issuer(), MasterKey: m.secrets.MasterKey, Log: m.Log,
	})
	if err != nil {
		return err
	}
	m.undo = append(m.undo, m.server.Stop)
	for _, account := range []string{bus.AccountAuth, bus.AccountSystem, bus.AccountCore, bus.AccountFleet, bus.AccountOps} {
		conn, err := m.server.Connect(account)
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

// Address is the HOST:PORT at which this host reaches the bus.
func (m *Master) Address() string {
	return net.JoinHostPort(m.localHost(), strconv.Itoa(m.server.Port()))
}

func (m *Master) writeCredential() error {
	seed, err := m.secrets.AdminKey().Seed()
	if err != nil {
		return err
	}
	credential := bus.Credential{Principal: keys.Admin, Address: m.Address(), CA: string(m.secrets.CA.PEM()), Seed: string(seed)}
	return credential.Write(filepath.Join(m.Settings.DataDir(), bus.LocalCredentialFile))
}

// Stop ends the master. Unfinished operations resume at the next start.
func (m *Master) Stop() {
	for _, undo := range slices.Backward(m.undo) {
		undo()
	}
	m.undo = nil
}

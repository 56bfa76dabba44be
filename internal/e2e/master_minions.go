package e2e

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
)

// PlainMinion is a natron-minion process on this host, with a folder of its own.
type PlainMinion struct {
	ID, Dir, LogFile string
	Pid              int
	// Stop ends the process and waits for that. The end of the test does so too.
	Stop func()
}

// BusAddress is the HOST:PORT at which this host reaches the master.
func (m *Master) BusAddress() string {
	return testenv.Must(bus.ReadCredential(filepath.Join(m.Dir, "var/lib/natron", bus.LocalCredentialFile))).Address
}

// StartPlainMinion starts a minion with the master's environment and these files, which may name another
// address for the master. Its key waits to be accepted.
func (m *Master) StartPlainMinion(id string, files map[string]string) PlainMinion {
	m.tb.Helper()
	dir := m.tb.TempDir()
	all := map[string]string{"minion": "root_dir: .\nid: " + id + "\nmaster: " + m.BusAddress() + "\n"}
	maps.Copy(all, files)
	log := testenv.Must(os.Create(filepath.Join(testenv.Must(dir, mastertest.WriteFiles(dir, all)), "minion.log")))
	defer log.Close()
	ctx, cancel := context.WithCancel(context.Background())
	process := m.command(ctx, testbin.Minion(m.tb, arch.AMD64), "-c", dir)
	process.Stdout, process.Stderr, process.WaitDelay = log, log, commandTimeout
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	testenv.Must(process, process.Start())
	stop := func() {
		cancel()
		_ = process.Wait()
	}
	m.tb.Cleanup(stop)
	return PlainMinion{ID: id, Dir: dir, LogFile: log.Name(), Pid: process.Process.Pid, Stop: stop}
}

// AddPlainMinion is StartPlainMinion, but accepts the key and waits until the minion answers.
func (m *Master) AddPlainMinion(id string, files map[string]string) PlainMinion {
	m.tb.Helper()
	minion := m.StartPlainMinion(id, files)
	testenv.Eventually(m.tb, id+" answers", func() bool {
		m.Try("key", "-y", "-a", id)
		return m.Try("exec", id, "test.ping").Code == 0
	})
	return minion
}

// Package mastertest runs a real master inside a test's own process, on loopback.
package mastertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/settings"
)

// Master is a running master with an operator's client. Its worker takes no operation before Work.
type Master struct {
	*master.Master
	Client *client.Client
	// stopWork ends the worker and waits for it.
	stopWork func()
}

// Open starts a master on a configuration folder, which also gets its data. If one has run there
// before, this one takes over its data and its port.
func Open(dir string, drivers ...cloud.Kind) (*Master, error) {
	const settingsText = "root_dir: .\ninterface: 127.0.0.1\nbus_port: %s\n"
	if _, err := os.Stat(filepath.Join(dir, dropIn)); err != nil {
		if err := WriteFiles(dir, map[string]string{dropIn: fmt.Sprintf(settingsText, "0")}); err != nil {
			return nil, err
		}
	}
	m, err := start(dir, master.Config{Drivers: drivers})
	if err != nil {
		return nil, err
	}
	if _, port, _ := net.SplitHostPort(m.Address()); len(m.Settings.BusURLs) == 0 {
		err = WriteFiles(dir, map[string]string{dropIn: fmt.Sprintf(settingsText, port)})
	}
	if err == nil {
		m.Client, err = client.Local(dir)
	}
	if err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

// dropIn is the file of settings that this package writes.
const dropIn = "master.d/zz-test.conf"

func start(dir string, config master.Config) (_ *Master, err error) {
	if config.Settings, err = settings.LoadMaster(dir); err != nil {
		return nil, err
	}
	config.Log, config.Minion = zap.NewNop(), func(cpu arch.Arch) (arch.Binary, error) { return arch.Binary{Arch: cpu}, nil }
	running, err := master.Start(context.Background(), config)
	return &Master{Master: running, stopWork: func() {}}, err
}

// Start is Open on a new folder with these files, with the worker at work, until the test ends.
func Start(tb testing.TB, files map[string]string, drivers ...cloud.Kind) *Master {
	tb.Helper()
	dir := tb.TempDir()
	if err := WriteFiles(dir, files); err != nil {
		tb.Fatal(err)
	}
	return Resume(tb, dir, drivers...)
}

// Resume is Start on the folder of an earlier master.
func Resume(tb testing.TB, dir string, drivers ...cloud.Kind) *Master {
	tb.Helper()
	m, err := Open(dir, drivers...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(m.Close)
	m.Work()
	return m
}

// Work lets the worker take operations.
func (m *Master) Work() {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() {
		if err := m.Worker.Work(ctx); err != nil && ctx.Err() == nil {
			panic(err)
		}
	})
	m.stopWork = func() {
		cancel()
		working.Wait()
	}
}

// Close stops the master, wherever its operations are. A second call does nothing.
func (m *Master) Close() {
	if m.Client != nil {
		m.Client.Close()
	}
	m.stopWork()
	m.Stop()
}

// WriteFiles writes texts by their paths below dir.
func WriteFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

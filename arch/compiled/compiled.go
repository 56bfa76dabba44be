// Package compiled makes the minions of a master that carries none, as after `go install`.
//
// Each is compiled from the master's own version of the source, when it is first asked for, and is kept on
// disk for as long as that version runs. No call waits for the compiler, and CPUs do not wait for each other.
package compiled

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/arch"
)

// failureMemory is how long a failure is reported before the next request tries again. It is long
// enough for all who wait to ask once more.
const failureMemory = 15 * time.Second

// Minions compiles and keeps the minions of one source.
type Minions struct {
	source Source
	store  store
	log    *zap.Logger

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	outcomes map[arch.Arch]outcome
}

// outcome is what Minion returns for a CPU.
type outcome struct {
	binary arch.Binary
	err    error
	// failed is when the compiler gave up, if it did.
	failed time.Time
}

// Open returns the minions that are kept in a folder. It touches nothing until one is asked for.
func Open(source Source, dir string, log *zap.Logger) *Minions {
	m := &Minions{source: source, store: store{root: dir, name: source.key()}, log: log, outcomes: map[arch.Arch]outcome{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close ends the compilers that still run.
func (m *Minions) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.running.Wait()
}

// Minion returns the minion for a CPU. Until that is there, the error is an arch.ErrCompiling.
func (m *Minions) Minion(cpu arch.Arch) (arch.Binary, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known, ok := m.outcomes[cpu]; ok && (known.failed.IsZero() || time.Since(known.failed) < failureMemory) {
		return known.binary, known.err
	}
	// One that is missing or damaged is compiled again.
	if binary, err := m.store.load(cpu); err == nil {
		m.outcomes[cpu] = outcome{binary: binary}
		return binary, nil
	}
	if err := m.source.check(); err != nil {
		return arch.Binary{}, fmt.Errorf("this natron-master carries no minion for %s, and %w", cpu, err)
	}
	pending := fmt.Errorf("%w for %s, once for this version; that can take a few minutes", arch.ErrCompiling, cpu)
	if m.ctx.Err() == nil {
		m.outcomes[cpu] = outcome{err: pending}
		m.running.Go(func() { m.compile(cpu) })
	}
	return arch.Binary{}, pending
}

func (m *Minions) compile(cpu arch.Arch) {
	log, began := m.log.With(zap.String("arch", string(cpu)), zap.String("version", m.source.Version)), time.Now()
	log.Info("compiling the minion")
	ctx, cancel := context.WithTimeoutCause(m.ctx, arch.CompileTime, fmt.Errorf("it took longer than %v", arch.CompileTime))
	defer cancel()
	var result outcome
	result.binary, result.err = m.store.add(cpu, func(path string) error { return m.source.build(ctx, cpu, path) })
	if result.err != nil {
		result.failed = time.Now()
		result.err = fmt.Errorf("compiling the minion for %s: %w\nMend that on the master's host and try again, or %s", cpu, result.err, useAnother)
		log.Error("the minion was not compiled", zap.Error(result.err))
	} else {
		log.Info("compiled the minion", zap.Duration("took", time.Since(began).Round(time.Second)))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outcomes[cpu] = result
}

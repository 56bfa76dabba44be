package execution

import (
	"context"
	"time"

	"github.com/natron-fleet/natron/value"
)

// Daemon is the minion's process, as one of its jobs can act on it. Whatever ends the process is put off
// until the job has ended.
type Daemon interface {
	// JobVariable is NAME=VALUE, for the environment of the job's commands. The daemon knows them by it.
	JobVariable() string
	// CheckConfig fails if the next process could not read the configuration.
	CheckConfig() error
	// Afterwards runs a function once the job's result has been delivered, or is on disk.
	Afterwards(func() error)
	// Restart has the process replace itself. The next one delivers the job's result.
	Restart(ctx context.Context, how Restart) error
	// Upgrade is Restart into the master's version, and describes the change. If the new process does
	// not reconnect, the old one comes back, and the job's result is that failure.
	Upgrade(ctx context.Context, how Restart) (value.Value, error)
}

// Restart is how a minion goes about replacing its process.
type Restart struct {
	// Wait is how long its other jobs may take to end, and Timeout how long the new process has to reconnect.
	Wait, Timeout time.Duration
	// Test changes nothing.
	Test bool
}

// Daemon returns the process that runs this job, unless that is `natron-minion call` or a master.
func (h *Host) Daemon() (Daemon, bool) {
	daemon, ok := h.Jobs.(Daemon)
	return daemon, ok
}

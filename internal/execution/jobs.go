package execution

import (
	"time"

	"github.com/natron-fleet/natron/value"
)

// Jobs is the other jobs of the minion that runs this one.
type Jobs interface {
	// Running lists them, oldest first.
	Running() []RunningJob
	// Kill ends a job and the commands that it runs, and reports whether there was one.
	Kill(jid string) bool
}

// RunningJob is a job that has no result yet.
type RunningJob struct {
	JID, Function string
	// Args has the keyword arguments last, as one marked mapping.
	Args *value.List
	// Target, TargetType and User are as the job was asked for.
	Target, TargetType, User string
	Started                  time.Time
}

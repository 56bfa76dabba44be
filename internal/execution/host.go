// Package execution is what execution functions and state functions are written against.
//
// Each function is written once, and serves `natron exec`, `natron-minion call`, templates and
// states. It gets its arguments as a struct, and everything else through a Host.
package execution

import (
	"context"
	"io/fs"
	"time"

	"go.uber.org/zap"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Host is one job's view of the machine that it runs on. One goroutine uses it at a time.
type Host struct {
	ID string
	// ConfigDir is the folder given with -c. DataDir is where the minion may store things.
	ConfigDir, DataDir string
	// Options is the minion's configuration: Salt's opts.
	Options *value.Map
	// Grains and Pillar are loaded on first use, and then stay the same for the job unless it changes them.
	Grains func() *value.Map
	Pillar func(ctx context.Context) (*value.Map, error)
	// ReloadGrains, if set, reads the custom grains afresh. Call it through RefreshGrains.
	ReloadGrains func(ctx context.Context) error
	// ReloadPillar, if set, makes Pillar render afresh. Call it through RefreshPillar.
	ReloadPillar func(ctx context.Context) error
	// PillarOf renders the pillar of a pillarenv afresh, and keeps nothing. Empty means the configured one.
	PillarOf func(ctx context.Context, env string) (*value.Map, error)
	Files    Files
	// Master is nil under `call --local`.
	Master Master
	// Mine is nil where there is no master to keep one.
	Mine Mine
	// Jobs and Routines are nil outside the minion's daemon.
	Jobs     Jobs
	Routines Routines
	Table    *Table
	// Render renders a Jinja template with Salt's variables, and vars over them. The name is its
	// path in the environment, for errors and relative imports.
	Render func(ctx context.Context, host *Host, name, text string, vars *value.Map) (string, error)
	Log    *zap.Logger

	// Env is the saltenv of salt:// URLs that name none.
	Env string
	// Test is set during a dry run. A state function then changes nothing.
	Test bool
	// InTemplate is set while a template calls a function. Commands then get a shell only on request.
	InTemplate bool
	// OwnUmask is set while the running state has a umask, which holds only on the goroutine that calls it.
	OwnUmask bool
	// Required returns the names of one module's states that the running state requires. The runner
	// sets it, since file.directory's clean must spare those files. It is nil outside a run.
	Required func(module string) []string
	// Memo keeps what a module has found out during this job, such as the installed packages.
	Memo *Memo
}

// RefreshGrains brings Grains up to date with the minion's files and with what the master has assigned.
func (h *Host) RefreshGrains(ctx context.Context) error {
	if h.ReloadGrains == nil {
		return nil
	}
	return h.ReloadGrains(ctx)
}

// RefreshPillar brings Pillar up to date for the rest of the job.
func (h *Host) RefreshPillar(ctx context.Context) error {
	if h.ReloadPillar == nil {
		return nil
	}
	return h.ReloadPillar(ctx)
}

// Files is the file server: the master's file_roots, or the minion's own under `call --local`.
// A job sees one listing of each environment, however often it asks.
type Files interface {
	// Environments lists the saltenvs, base first.
	Environments(ctx context.Context) ([]string, error)
	// Stat describes a file. If there is none, the error wraps fs.ErrNotExist.
	Stat(ctx context.Context, env, path string) (File, error)
	// List returns everything below a folder, sorted by path. An empty folder name means the top.
	List(ctx context.Context, env, folder string) ([]File, error)
	// Fetch returns a local file with the content of each, which the caller must not change. Asking
	// for many at once costs few round trips.
	Fetch(ctx context.Context, env string, files ...File) ([]string, error)
}

// File is an entry of the file server.
type File struct {
	// Path is relative to the top of its environment.
	Path string
	// Mode has the permissions, and fs.ModeDir for a folder.
	Mode fs.FileMode
	// Size and SHA256, in hex, describe the content. For a link, that is its target's.
	Size   int64
	SHA256 string
	// Link is the text of a symbolic link.
	Link string
}

// Master is what a function can ask of the master.
type Master interface {
	// Pillar renders this minion's pillar afresh. An empty env means the configured one.
	Pillar(ctx context.Context, env string) (*value.Map, error)
	// SendEvent returns once the event is stored.
	SendEvent(ctx context.Context, tag string, data value.Value) error
	// Progress tells whoever waits for this job how far it has got. It never blocks.
	Progress(done, total int, what string)
}

// Mine reads the data that minions share through the master, or changes this minion's own.
type Mine func(ctx context.Context, request *pb.MineRequest) (*value.Map, error)

// Routines is what the minion's daemon does by itself: it runs its schedule and updates its mine.
type Routines interface {
	// Reload reads the schedule and the mine's settings from the minion's files again.
	Reload() error
	// Reschedule takes up the stored edits of the schedule.
	Reschedule() error
	// UpdateMine runs the mine functions, unless the mine is turned off.
	UpdateMine(ctx context.Context) error
	// NextRun says when a job of the schedule is due, if it ever is.
	NextRun(name string) (time.Time, bool)
	// RunNow starts a job of the schedule in the background.
	RunNow(name string) error
}

// Memo holds one value of each type. The zero value is ready to use.
type Memo struct {
	kept []any
}

// Remembered returns the job's one T, which starts as T's zero value.
func Remembered[T any](memo *Memo) *T {
	for _, kept := range memo.kept {
		if found, ok := kept.(*T); ok {
			return found
		}
	}
	fresh := new(T)
	memo.kept = append(memo.kept, fresh)
	return fresh
}

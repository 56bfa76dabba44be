package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/process"
)

// settleTime is how long a service must stay up to count as started. Both init systems report
// success as soon as most programs have been launched.
const settleTime = time.Second

// action is something to do to a service, in the word that systemctl uses.
type action string

const (
	start       action = "start"
	stop        action = "stop"
	restart     action = "restart"
	reload      action = "reload"
	forceReload action = "force-reload"
	enable      action = "enable"
	disable     action = "disable"
)

// status is how a service stands. One that is starting or failing is neither running nor stopped.
type status struct {
	available, running, stopped, enabled bool
	// fixed says that the service can be neither enabled nor disabled.
	fixed bool
	// run differs each time that the service starts, where the init system tells.
	run string
}

// condition is how some services stand, in the word that systemctl uses.
type condition string

const (
	areRunning  condition = "running"
	areEnabled  condition = "enabled"
	areDisabled condition = "disabled"
)

// initSystem is systemd or OpenRC.
type initSystem interface {
	status(ctx context.Context, name string) (status, error)
	do(ctx context.Context, what action, name string) error
	all(ctx context.Context) ([]string, error)
	those(ctx context.Context, that condition) ([]string, error)
	// log returns a service's last lines, if there are any to be had.
	log(ctx context.Context, name string) string
}

var errNoInit = errors.New("neither systemd nor OpenRC is running on this host; start the program with cmd.run, or boot one of them")

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// SystemdRuns says whether systemd booted this host.
func SystemdRuns() bool { return exists("/run/systemd/system") }

// detect goes by what is running, as a host may have both installed.
func detect(host *execution.Host, noBlock bool) (initSystem, error) {
	switch {
	case SystemdRuns():
		return systemd{dryRun: host.Test, noBlock: noBlock}, nil
	case exists("/run/openrc/softlevel"):
		return openRC{}, nil
	}
	return nil, errNoInit
}

// service is one service and how to treat it.
type service struct {
	Name string `salt:"name"`
	// Signature is text in the command line of the service's process. If set, that says whether it runs.
	Signature     string        `salt:"sig"`
	NoBlock       bool          `salt:"no_block"`
	Unmask        bool          `salt:"unmask"`
	UnmaskRuntime bool          `salt:"unmask_runtime"`
	Delay         time.Duration `salt:"init_delay"`
	system        initSystem
	// daemon is set if the service is the minion that runs this job.
	daemon execution.Daemon
}

func (s *service) open(host *execution.Host) (err error) {
	if s.Name == "" || s.Name[0] == '-' || strings.ContainsAny(s.Name, "/*?[ \t\n") {
		return fmt.Errorf("%q is not the name of a service", s.Name)
	}
	if unitName(s.Name) == unitName(install.Name) {
		s.daemon, _ = host.Daemon()
	}
	s.system, err = detect(host, s.NoBlock)
	return err
}

func (s *service) status(ctx context.Context) (status, error) {
	now, err := s.system.status(ctx, s.Name)
	if s.Signature != "" {
		now.running = processHas(s.Signature)
		now.stopped = !now.running
	}
	return now, err
}

// processHas leaves out this process and its parent, whose own arguments may quote the signature.
func processHas(signature string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		line, _ := os.ReadFile(file) // it may have ended
		if pid != os.Getpid() && pid != os.Getppid() && strings.Contains(strings.ReplaceAll(string(line), "\x00", " "), signature) {
			return true
		}
	}
	return false
}

// perform does something to the service and checks that it had the effect.
func (s *service) perform(ctx context.Context, what action) error {
	if s.daemon != nil && (what == stop || what == restart || what == forceReload) {
		return s.performAfterJob(ctx, what)
	}
	if err := s.system.do(ctx, what, s.Name); what == enable || what == disable {
		return err
	} else if err != nil {
		return s.withLog(ctx, err)
	}
	switch {
	case s.NoBlock:
		return process.Sleep(ctx, s.Delay)
	case what == stop:
		return s.confirmStopped(ctx)
	}
	return s.confirmRunning(ctx)
}

// performAfterJob lets the job end and answer first. The command then outlives the minion that it stops.
func (s *service) performAfterJob(ctx context.Context, what action) error {
	if what != stop {
		if err := s.daemon.CheckConfig(); err != nil {
			return err
		}
		what = restart
	}
	// This also has systemd read a unit that has changed.
	if now, err := s.system.status(ctx, s.Name); err != nil {
		return err
	} else if !now.available {
		return fmt.Errorf("there is no service %s; use minion.restart", s.Name)
	}
	argv := []string{"rc-service", s.Name, string(what)}
	if SystemdRuns() {
		argv = []string{"systemctl", "--no-ask-password", "--no-block", string(what), s.Name}
	}
	s.daemon.Afterwards(func() error {
		_, err := process.Run(context.Background(), process.Command{Argv: argv, Background: true})
		return err
	})
	return nil
}

func (s *service) statusAfter(ctx context.Context, wait time.Duration) (status, error) {
	if err := process.Sleep(ctx, wait); err != nil {
		return status{}, err
	}
	return s.status(ctx)
}

func (s *service) confirmStopped(ctx context.Context) error {
	now, err := s.statusAfter(ctx, s.Delay)
	if err == nil && now.running {
		return fmt.Errorf("%s still runs after it was stopped", s.Name)
	}
	return err
}

func (s *service) confirmRunning(ctx context.Context) error {
	first, err := s.status(ctx)
	if err != nil {
		return err
	}
	now, err := s.statusAfter(ctx, max(s.Delay, settleTime))
	// With init_delay, the user has said that the service takes a while to find its feet.
	if err == nil && (!now.running || s.Delay == 0 && now.run != first.run) {
		return s.withLog(ctx, fmt.Errorf("%s started, but did not stay up", s.Name))
	}
	return err
}

func (s *service) withLog(ctx context.Context, err error) error {
	if lines := s.system.log(ctx, s.Name); lines != "" {
		return fmt.Errorf("%w\nIts last log lines:\n%s", err, lines)
	}
	return err
}

// unmaskIfAsked reports whether a mask was lifted or, in a dry run, would be.
func (s *service) unmaskIfAsked(ctx context.Context, host *execution.Host) (lifted bool, err error) {
	for _, m := range []mask{{s.Name, false}, {s.Name, true}} {
		if asked := s.Unmask && !m.Runtime || s.UnmaskRuntime && m.Runtime; !asked || !SystemdRuns() || !m.isSet() {
			continue
		}
		if lifted = true; !host.Test {
			err = errors.Join(err, m.set(ctx, false))
		}
	}
	return lifted, err
}

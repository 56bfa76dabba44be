// Package service controls services under systemd or OpenRC, whichever is running.
//
// A changed unit file is read before its service is touched. A service counts as started only if it
// stays up for a second, or for init_delay; if it does not, the error has its last log lines.
package service

import (
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	const ignored = "timeout full_restart skip_verify"
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("service.start", "Starts a service.", act(start)),
			execution.Define("service.stop", "Stops a service.", act(stop)),
			execution.Define("service.restart", "Restarts a service.", act(restart)),
			execution.Define("service.reload", "Has a service read its configuration again.", act(reload)),
			execution.Define("service.force_reload", "Reloads a service, or restarts one that cannot reload.", act(forceReload)),
			execution.Define("service.enable", "Has a service start at boot.", act(enable)),
			execution.Define("service.disable", "Keeps a service from starting at boot.", act(disable)),
			execution.Define("service.status", "Says whether a service runs, or each one that a glob matches.", ask(func(s status) bool { return s.running })),
			execution.Define("service.enabled", "Says whether a service starts at boot.", ask(func(s status) bool { return s.enabled })),
			execution.Define("service.disabled", "Is the opposite of service.enabled.", ask(func(s status) bool { return !s.enabled })),
			execution.Define("service.available", "Says whether a service exists.", ask(func(s status) bool { return s.available })),
			execution.Define("service.missing", "Is the opposite of service.available.", ask(func(s status) bool { return !s.available })),
			execution.Define("service.get_all", "Lists the services.", getAll),
			execution.Define("service.get_running", "Lists the services that run.", getThose(areRunning)),
			execution.Define("service.get_enabled", "Lists the services that start at boot.", getThose(areEnabled)),
			execution.Define("service.get_disabled", "Lists the services that could start at boot, and do not.", getThose(areDisabled)),
			execution.Define("service.mask", "Keeps a systemd unit from starting at all.", setMask(true)),
			execution.Define("service.unmask", "Lets a masked systemd unit start again.", setMask(false)),
			execution.Define("service.masked", "Says whether a systemd unit is masked.", isMasked),
			execution.Define("service.systemctl_reload", "Has systemd read its unit files again.", systemctlReload),
		},
		States: []*execution.State{
			execution.DefineState("service.running", "Keeps a service running, and restarts or reloads it when a watched state changes.", running).
				Watching(execution.Bound(runningOnWatch)).Ignoring(ignored).Refusing("root"),
			execution.DefineState("service.dead", "Keeps a service stopped.", dead).Ignoring(ignored).Refusing("root"),
			execution.DefineState("service.enabled", "Has a service start at boot.", bootState(true)).Ignoring(ignored).Refusing("root"),
			execution.DefineState("service.disabled", "Keeps a service from starting at boot.", bootState(false)).Ignoring(ignored).Refusing("root"),
			execution.DefineState("service.masked", "Keeps a systemd unit masked.", maskState(true)),
			execution.DefineState("service.unmasked", "Keeps a systemd unit unmasked.", maskState(false)),
		},
	}
}

type function func(context.Context, *execution.Host, service) (value.Value, error)

func act(what action) function {
	return func(ctx context.Context, host *execution.Host, s service) (value.Value, error) {
		if err := s.open(host); err != nil {
			return nil, err
		}
		if _, err := s.unmaskIfAsked(ctx, host); err != nil {
			return nil, err
		}
		return value.Bool(true), s.perform(ctx, what)
	}
}

func ask(question func(status) bool) function {
	one := func(ctx context.Context, host *execution.Host, s service) (value.Value, error) {
		if err := s.open(host); err != nil {
			return nil, err
		}
		now, err := s.status(ctx)
		return value.Bool(question(now)), err
	}
	return func(ctx context.Context, host *execution.Host, s service) (value.Value, error) {
		if glob.Prefix(s.Name) == s.Name {
			return one(ctx, host, s)
		}
		names, err := allNames(ctx, host)
		answers := value.NewMap()
		for _, name := range names {
			// A template such as getty@ is no service by itself.
			if glob.Match(s.Name, name) && !strings.Contains(name, "@") && name[0] != '-' {
				answer, err := one(ctx, host, service{Name: name})
				if err != nil {
					return nil, err
				}
				answers.Set(name, answer)
			}
		}
		return answers, err
	}
}

func allNames(ctx context.Context, host *execution.Host) ([]string, error) {
	system, err := detect(host, false)
	if err != nil {
		return nil, err
	}
	return system.all(ctx)
}

func getAll(ctx context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	names, err := allNames(ctx, host)
	return value.Strings(names), err
}

func getThose(that condition) func(context.Context, *execution.Host, struct{}) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
		system, err := detect(host, false)
		if err != nil {
			return nil, err
		}
		names, err := system.those(ctx, that)
		return value.Strings(names), err
	}
}

func setMask(masked bool) func(context.Context, *execution.Host, mask) (value.Value, error) {
	return func(ctx context.Context, _ *execution.Host, m mask) (value.Value, error) {
		if err := m.check(); err != nil {
			return nil, err
		}
		return value.Bool(true), m.set(ctx, masked)
	}
}

func isMasked(_ context.Context, _ *execution.Host, m mask) (value.Value, error) {
	return value.Bool(m.isSet()), m.check()
}

func systemctlReload(ctx context.Context, _ *execution.Host, _ struct{}) (value.Value, error) {
	if !SystemdRuns() {
		return nil, errors.New("systemd is not running on this host")
	}
	return value.Bool(true), daemonReload(ctx)
}

package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/process"
)

const initScripts = "/etc/init.d/"

type openRC struct{}

func (openRC) status(ctx context.Context, name string) (status, error) {
	if !exists(initScripts + name) {
		return status{stopped: true}, nil
	}
	_, err := process.Output(ctx, "rc-service", name, "status")
	now := status{available: true, enabled: len(runlevels(name)) > 0, running: err == nil && !hasCrashed(name), stopped: err != nil && !markedStarted(name)}
	now.run = remembered(name, "child_pid") // only supervise-daemon has one
	if _, answered := errors.AsType[*process.ExitError](err); answered {
		err = nil
	}
	return now, err
}

func runlevels(name string) []string {
	links, _ := filepath.Glob("/etc/runlevels/*/" + name)
	for i, link := range links {
		links[i] = filepath.Base(filepath.Dir(link))
	}
	return links
}

// remembered returns what OpenRC noted when it started a service, or nothing.
func remembered(name, key string) string {
	text, _ := os.ReadFile("/run/openrc/options/" + name + "/" + key)
	return strings.TrimSpace(string(text))
}

// hasCrashed follows the pid file that the service was started with. OpenRC does not on Debian, where
// start-stop-daemon is dpkg's.
func hasCrashed(name string) bool {
	pid, err := os.ReadFile(remembered(name, "pidfile"))
	first, _, _ := strings.Cut(strings.TrimSpace(string(pid)), "\n")
	return err == nil && !exists("/proc/"+first)
}

// markedStarted stays true of a service that has crashed.
func markedStarted(name string) bool { return exists("/run/openrc/started/" + name) }

func (o openRC) do(ctx context.Context, what action, name string) error {
	argv := []string{"rc-service", name, string(what)}
	switch what {
	case enable:
		argv = []string{"rc-update", "add", name, "default"}
	case disable:
		argv = append([]string{"rc-update", "delete", name}, runlevels(name)...)
	case forceReload:
		argv[2] = string(restart)
	}
	now, err := o.status(ctx, name)
	if err != nil || what == disable && !now.enabled {
		return err
	}
	// OpenRC does not start what it believes to be started.
	if (what == start || what == restart) && !now.running && !now.stopped {
		if _, err := process.Output(ctx, "rc-service", name, "zap"); err != nil {
			return err
		}
	}
	_, err = process.Output(ctx, argv...)
	return err
}

func (openRC) all(context.Context) ([]string, error) {
	entries, err := os.ReadDir(initScripts)
	var names []string
	for _, entry := range entries {
		if _, runnable := process.Find(initScripts + entry.Name()); runnable && !strings.HasSuffix(entry.Name(), ".sh") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (o openRC) those(ctx context.Context, that condition) ([]string, error) {
	names, err := o.all(ctx)
	return slices.DeleteFunc(names, func(name string) bool {
		if that == areRunning {
			return !markedStarted(name) || hasCrashed(name)
		}
		return (len(runlevels(name)) > 0) != (that == areEnabled)
	}), err
}

// log reads the files that the service's script or settings name as output_log and error_log.
func (openRC) log(ctx context.Context, name string) string {
	var lines string
	for _, file := range []string{initScripts + name, "/etc/conf.d/" + name} {
		text, _ := os.ReadFile(file) // most services have no settings
		for line := range strings.Lines(string(text)) {
			if variable, path, _ := strings.Cut(strings.TrimSpace(line), "="); variable == "output_log" || variable == "error_log" {
				path = strings.NewReplacer(`"`, "", "'", "", "${RC_SVCNAME}", name, "$RC_SVCNAME", name).Replace(path)
				if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
					tail, _ := process.Output(ctx, "tail", "-n", "15", path)
					lines += tail
				}
			}
		}
	}
	return strings.TrimSpace(lines)
}

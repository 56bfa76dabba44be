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

type systemd struct{ dryRun, noBlock bool }

// unitName adds .service to a name that has no type, as systemctl does.
func unitName(name string) string {
	types := []string{".service", ".socket", ".device", ".mount", ".automount", ".swap", ".target", ".path", ".timer", ".slice", ".scope"}
	if slices.Contains(types, filepath.Ext(name)) {
		return name
	}
	return name + ".service"
}

func show(ctx context.Context, name string) (map[string]string, error) {
	output, err := process.Output(ctx, "systemctl", "show", "--property=LoadState,ActiveState,UnitFileState,NeedDaemonReload,InvocationID", name)
	properties := map[string]string{}
	for _, line := range strings.Split(output, "\n") {
		property, text, _ := strings.Cut(line, "=")
		properties[property] = text
	}
	return properties, err
}

func daemonReload(ctx context.Context) error {
	_, err := process.Output(ctx, "systemctl", "daemon-reload")
	return err
}

// hasFile finds a unit or an init script that has appeared since systemd last looked.
func hasFile(name string) bool {
	folders := []string{"/etc/systemd/system/", "/run/systemd/system/", "/usr/local/lib/systemd/system/", "/usr/lib/systemd/system/", "/lib/systemd/system/"}
	return exists("/etc/init.d/"+name) || slices.ContainsFunc(folders, func(folder string) bool { return exists(folder + unitName(name)) })
}

// current has systemd read the unit's files again if they have changed.
func (s systemd) current(ctx context.Context, name string) (map[string]string, error) {
	unit, err := show(ctx, name)
	stale := unit["NeedDaemonReload"] == "yes" || unit["LoadState"] == "not-found" && hasFile(name)
	if err != nil || !stale || s.dryRun || os.Geteuid() != 0 {
		return unit, err
	}
	if err := daemonReload(ctx); err != nil {
		return nil, err
	}
	return show(ctx, name)
}

func (s systemd) status(ctx context.Context, name string) (status, error) {
	unit, err := s.current(ctx, name)
	if err != nil {
		return status{}, err
	}
	active := unit["ActiveState"]
	now := status{
		available: unit["LoadState"] != "not-found", run: unit["InvocationID"],
		running: active == "active" || active == "reloading", stopped: active == "inactive" || active == "failed",
	}
	switch unit["UnitFileState"] {
	case "enabled":
		now.enabled = true
	case "static", "indirect", "transient":
		now.enabled, now.fixed = true, true
	case "generated", "": // only systemctl asks about an init script's runlevels
		if now.available {
			_, err := process.Output(ctx, "systemctl", "is-enabled", name)
			now.enabled = err == nil
		}
	}
	return now, nil
}

func (s systemd) do(ctx context.Context, what action, name string) error {
	unit, err := s.current(ctx, name)
	if err != nil {
		return err
	}
	// A service that failed too often is refused for a while, even once its cause is mended.
	if unit["ActiveState"] == "failed" && (what == start || what == restart) {
		if _, err := process.Output(ctx, "systemctl", "reset-failed", name); err != nil {
			return err
		}
	}
	argv := []string{"systemctl", "--no-ask-password", string(what), name}
	if s.noBlock {
		argv = append(argv, "--no-block")
	}
	_, err = process.Output(ctx, argv...)
	return err
}

func (systemd) all(ctx context.Context) ([]string, error) {
	return listUnits(ctx, "list-unit-files")
}

func (systemd) those(ctx context.Context, that condition) ([]string, error) {
	if that == areRunning {
		return listUnits(ctx, "list-units", "--plain", "--type=service,socket,timer,path", "--state=running")
	}
	return listUnits(ctx, "list-unit-files", "--state="+string(that))
}

func listUnits(ctx context.Context, command ...string) ([]string, error) {
	output, err := process.Output(ctx, append([]string{"systemctl", "--no-legend", "--full"}, command...)...)
	var names []string
	for line := range strings.Lines(output) {
		unit, _, _ := strings.Cut(line, " ")
		names = append(names, strings.TrimSuffix(unit, ".service"))
	}
	slices.Sort(names)
	return names, err
}

func (systemd) log(ctx context.Context, name string) string {
	// Both are a courtesy, beside an error that stands without them.
	_, _ = process.Output(ctx, "journalctl", "--sync")
	lines, _ := process.Output(ctx, "journalctl", "--quiet", "--boot", "--lines=15", "--output=cat", "--unit="+name)
	return strings.TrimSpace(lines)
}

// mask keeps a unit from starting, for good or until the next boot.
type mask struct {
	Name    string `salt:"name"`
	Runtime bool   `salt:"runtime"`
}

func (m mask) check() error {
	if !SystemdRuns() {
		return errors.New("only systemd can mask services, and it is not running on this host")
	}
	return nil
}

func (m mask) isSet() bool {
	folder := "/etc/systemd/system/"
	if m.Runtime {
		folder = "/run/systemd/system/"
	}
	target, _ := os.Readlink(folder + unitName(m.Name))
	return target == os.DevNull
}

func (m mask) set(ctx context.Context, masked bool) error {
	argv := []string{"systemctl", "--no-ask-password", "unmask"}
	if masked {
		argv[2] = "mask"
	}
	if m.Runtime {
		argv = append(argv, "--runtime")
	}
	_, err := process.Output(ctx, append(argv, "--", m.Name)...)
	return err
}

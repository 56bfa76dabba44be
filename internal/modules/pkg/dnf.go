package pkg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/process"
)

const (
	versionLocks = "/etc/dnf/plugins/versionlock.list"
	rpmFormat    = "%{name} %{arch} %{epoch}:%{version}-%{release}\n"
	// dnfLockedStatus is how dnf exits under exit_on_lock.
	dnfLockedStatus = 200
)

type dnf struct {
	options
	waiter    waiter
	dryRun    bool
	rpmFolder string
}

func findRPMFolder(ctx context.Context) (string, error) {
	if _, ok := process.Find("dnf"); !ok {
		return "", errors.New("this host has no dnf, and yum and microdnf are not supported; install dnf, or use cmd.run with unless")
	}
	output, err := process.Output(ctx, "rpm", "--eval", "%{_dbpath}")
	return strings.TrimSpace(output), err
}

func (dnf) compare(a, b string) int { return compareRPM(a, b) }
func (dnf) fileEnding() string      { return ".rpm" }

func (d dnf) database() []string {
	files := []string{versionLocks}
	for _, name := range []string{"rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages", "Packages.db"} {
		files = append(files, filepath.Join(d.rpmFolder, name))
	}
	return files
}

// repositories are never outdated, as dnf sees to that itself.
func (dnf) repositories() ([]string, bool) {
	files, _ := filepath.Glob("/etc/yum.repos.d/*.repo")
	return files, false
}

// listRPMs runs a query that prints rpmFormat, and returns each package's versions, oldest first.
func listRPMs(ctx context.Context, query func() (string, error)) (*inventory, error) {
	native, err := process.Output(ctx, "rpm", "--eval", "%{_target_cpu} %{_arch}")
	if err != nil {
		return nil, err
	}
	have := newInventory()
	for _, architecture := range strings.Fields(native + " noarch (none)") {
		have.native = append(have.native, "."+architecture)
	}
	output, err := query()
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) == 3 && words[1] != "src" && words[0] != "gpg-pubkey" {
			name := have.canonical(words[0] + "." + words[1])
			have.versions[name] = append(have.versions[name], strings.TrimPrefix(strings.TrimPrefix(words[2], "(none):"), "0:"))
		}
	}
	for _, versions := range have.versions {
		slices.SortFunc(versions, compareRPM)
	}
	return have, err
}

func (dnf) installed(ctx context.Context) (*inventory, error) {
	have, err := listRPMs(ctx, func() (string, error) {
		return process.Output(ctx, "rpm", "--query", "--all", "--nosignature", "--nodigest", "--queryformat", rpmFormat)
	})
	if err != nil {
		return nil, err
	}
	locks, _ := os.ReadFile(versionLocks) // there only with the plugin
	for line := range strings.Lines(string(locks)) {
		// NAME-EPOCH:VERSION-RELEASE.*
		if parts := strings.Split(line, "-"); len(parts) > 2 && line[0] != '#' && line[0] != '!' {
			have.held[strings.Join(parts[:len(parts)-2], "-")] = true
		}
	}
	return have, nil
}

func (dnf) provided(ctx context.Context, name string, _ *inventory) bool {
	_, err := process.Output(ctx, "rpm", "--query", "--whatprovides", "--", name)
	return err == nil
}

func (d dnf) run(ctx context.Context, args ...string) (string, error) {
	argv := []string{"dnf", "-y", "--setopt=exit_on_lock=True"}
	add := func(flag string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				argv = append(argv, flag+"="+text)
			}
		}
	}
	if d.FromRepo != "" {
		d.DisableRepo, d.EnableRepo = []string{"*"}, []string{d.FromRepo}
	}
	add("--disablerepo", d.DisableRepo...)
	add("--enablerepo", d.EnableRepo...)
	add("--disableexcludes", d.DisableExcludes)
	add("--setopt", d.Settings...)
	if d.Recommends != nil {
		add("--setopt", fmt.Sprint("install_weak_deps=", *d.Recommends))
	}
	if d.SkipVerify {
		argv = append(argv, "--nogpgcheck")
	}
	if d.dryRun {
		argv = append(argv, "--cacheonly", "--setopt=*.skip_if_unavailable=True")
	}
	locks := []lock{
		{path: "/var/lib/dnf/rpmdb_lock.pid", pidFile: true}, {path: "/var/cache/dnf/metadata_lock.pid", pidFile: true},
		{path: "/var/cache/dnf/download_lock.pid", pidFile: true}, {path: filepath.Join(d.rpmFolder, ".rpm.lock")},
	}
	return d.waiter.run(ctx, process.Command{Argv: append(argv, args...), Dir: "/"}, locks, func(failure *process.ExitError) bool {
		return failure.Code == dnfLockedStatus || strings.Contains(failure.Stdout+failure.Stderr, "can't create transaction lock") && os.Geteuid() == 0
	})
}

func (d dnf) change(ctx context.Context, args ...string) error {
	_, err := d.run(ctx, args...)
	return err
}

func (d dnf) query(ctx context.Context, args ...string) (map[string]offer, error) {
	listed, err := listRPMs(ctx, func() (string, error) {
		return d.run(ctx, append([]string{"-q", "repoquery", "--queryformat", rpmFormat}, args...)...)
	})
	if err != nil {
		return nil, err
	}
	offers := map[string]offer{}
	for name, versions := range listed.versions {
		offers[name] = offer{candidate: versions[len(versions)-1], versions: versions}
	}
	return offers, nil
}

func (d dnf) offers(ctx context.Context, names []string) (map[string]offer, error) {
	return d.query(ctx, names...)
}

func (d dnf) upgrades(ctx context.Context, _ bool) (map[string]string, error) {
	offers, err := d.query(ctx, "--upgrades")
	upgrades := map[string]string{}
	for name, found := range offers {
		upgrades[name] = found.candidate
	}
	return upgrades, err
}

func (d dnf) refresh(ctx context.Context) error { return d.change(ctx, "--refresh", "makecache") }

// specifications writes NAME-VERSION, which dnf takes as an order to upgrade or downgrade.
func specifications(selections []selection) []string {
	var specs []string
	for _, s := range selections {
		switch architecture := filepath.Ext(s.name); {
		case s.file != "":
			specs = append(specs, s.file)
		case s.version == "":
			specs = append(specs, s.name)
		case slices.Contains([]string{".i386", ".i686", ".x86_64", ".aarch64", ".armv7hl"}, architecture):
			specs = append(specs, strings.TrimSuffix(s.name, architecture)+"-"+s.version+architecture)
		default:
			specs = append(specs, s.name+"-"+s.version)
		}
	}
	return specs
}

func (d dnf) install(ctx context.Context, wanted []selection, again bool) error {
	specs := specifications(wanted)
	if err := d.change(ctx, append([]string{"install", "--allowerasing"}, specs...)...); err != nil || !again {
		return err
	}
	return d.change(ctx, append([]string{"reinstall"}, specs...)...)
}

func (d dnf) remove(ctx context.Context, unwanted []selection, _ bool) error {
	return d.change(ctx, append([]string{"remove"}, specifications(unwanted)...)...)
}

func (d dnf) autoremove(ctx context.Context, _ bool) error { return d.change(ctx, "autoremove") }

func (d dnf) upgrade(ctx context.Context, _ bool) error { return d.change(ctx, "upgrade") }

func (d dnf) hold(ctx context.Context, names []string, held bool) error {
	verb := "delete"
	if held {
		verb = "add"
	}
	if err := d.change(ctx, append([]string{"versionlock", verb}, names...)...); err != nil {
		return fmt.Errorf("holds need the package python3-dnf-plugin-versionlock: %w", err)
	}
	return nil
}

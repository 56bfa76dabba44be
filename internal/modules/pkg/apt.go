package pkg

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/process"
)

const (
	dpkgStatus = "/var/lib/dpkg/status"
	aptLists   = "/var/lib/apt/lists"
)

type apt struct {
	options
	waiter waiter
	dryRun bool
}

func (apt) database() []string      { return []string{dpkgStatus} }
func (apt) fileEnding() string      { return ".deb" }
func (apt) compare(a, b string) int { return compareDeb(a, b) }

func (apt) repositories() (files []string, outdated bool) {
	for _, pattern := range []string{"sources.list", "sources.list.d", "sources.list.d/*", "trusted.gpg.d/*", "keyrings/*"} {
		found, _ := filepath.Glob("/etc/apt/" + pattern)
		files = append(files, found...)
	}
	// Every refresh passes its downloads through this folder.
	refreshed, err := os.Stat(aptLists + "/partial")
	if lists, _ := filepath.Glob(aptLists + "/*_Packages*"); err != nil || len(lists) == 0 {
		return files, true
	}
	return files, slices.ContainsFunc(files, func(file string) bool {
		info, err := os.Stat(file)
		return err == nil && info.ModTime().After(refreshed.ModTime())
	})
}

func (apt) installed(context.Context) (*inventory, error) {
	text, err := os.ReadFile(dpkgStatus)
	if err != nil {
		return nil, err
	}
	return parseDpkgStatus(string(text)), nil
}

type dpkgEntry struct{ name, status, architecture, version, provides string }

func parseDpkgEntry(paragraph string) (entry dpkgEntry) {
	for _, line := range strings.Split(paragraph, "\n") {
		switch field, text, _ := strings.Cut(line, ": "); field {
		case "Package":
			entry.name = text
		case "Status":
			entry.status = text
		case "Architecture":
			entry.architecture = text
		case "Version":
			entry.version = text
		case "Provides":
			entry.provides = text
		}
	}
	return entry
}

func parseDpkgStatus(text string) *inventory {
	have := newInventory()
	var entries []dpkgEntry
	for _, paragraph := range strings.Split(text, "\n\n") {
		entry := parseDpkgEntry(paragraph)
		if entries = append(entries, entry); entry.name == "dpkg" {
			have.native = []string{":" + entry.architecture, ":all"}
		}
	}
	for _, entry := range entries {
		status := strings.Fields(entry.status) // wanted, error flag, actual
		if len(status) != 3 {
			continue
		}
		name := have.canonical(entry.name + ":" + entry.architecture)
		have.held[name] = status[0] == "hold"
		switch status[2] {
		case "installed", "triggers-pending", "triggers-awaited":
			have.versions[name] = []string{entry.version}
			for _, provision := range strings.Split(entry.provides, ", ") {
				virtual, _, _ := strings.Cut(provision, " ")
				have.virtual[virtual] = true
			}
		case "config-files":
			have.leftovers[name] = entry.version
		case "half-installed", "unpacked", "half-configured":
			have.broken[name] = entry.version
		}
	}
	return have
}

func (apt) provided(_ context.Context, name string, have *inventory) bool { return have.virtual[name] }

// command keeps apt from reading a name that it does not know, such as g++-99, as a regular expression.
func (a apt) command(program string, args ...string) process.Command {
	argv := []string{program, "-q", "-o", "APT::Cmd::Pattern-Only=true"}
	if a.FromRepo != "" {
		argv = append(argv, "-o", "APT::Default-Release="+a.FromRepo)
	}
	if a.dryRun {
		argv = append(argv, "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=", "-o", "Dir::Log::Planner=")
	}
	return process.Command{Argv: append(argv, args...), Dir: "/", Env: []string{
		"DEBIAN_FRONTEND=noninteractive", "APT_LISTBUGS_FRONTEND=none", "APT_LISTCHANGES_FRONTEND=none", "UCF_FORCE_CONFFOLD=1",
	}}
}

func (a apt) offers(ctx context.Context, names []string) (map[string]offer, error) {
	output, err := a.command("apt-cache", append([]string{"policy", "--"}, names...)...).Output(ctx)
	return parsePolicy(output), err
}

func parsePolicy(output string) map[string]offer {
	offers, name := map[string]offer{}, ""
	for _, line := range strings.Split(output, "\n") {
		words := strings.Fields(strings.Replace(line, "***", "", 1))
		found, known := offers[name]
		switch {
		case len(words) == 1 && line[0] != ' ':
			name = strings.TrimSuffix(words[0], ":")
		case len(words) == 2 && words[0] == "Candidate:" && words[1] != "(none)":
			offers[name] = offer{candidate: words[1]}
		case known && len(words) >= 2 && isDigit(words[0][0]) && strings.Trim(words[1], "-"+digits) == "":
			found.versions = append(found.versions, words[0])
			offers[name] = found
		}
	}
	return offers
}

func upgradeVerb(full bool) string {
	if full {
		return "dist-upgrade"
	}
	return "upgrade"
}

func (a apt) upgrades(ctx context.Context, full bool) (map[string]string, error) {
	output, err := a.command("apt-get", "--simulate", upgradeVerb(full)).Output(ctx)
	upgrades := map[string]string{}
	for line := range strings.Lines(output) {
		// Inst NAME [OLD] (NEW ORIGIN [ARCH]), with no OLD for a new dependency
		_, details, _ := strings.Cut(line, " (")
		if words := strings.Fields(line); len(words) > 2 && words[0] == "Inst" {
			upgrades[words[1]], _, _ = strings.Cut(details, " ")
		}
	}
	return upgrades, err
}

func (a apt) runLocked(ctx context.Context, command process.Command) error {
	locks := []lock{
		{path: "/var/lib/dpkg/lock-frontend"}, {path: "/var/lib/dpkg/lock"},
		{path: aptLists + "/lock"}, {path: "/var/cache/apt/archives/lock"},
	}
	_, err := a.waiter.run(ctx, command, locks, func(failure *process.ExitError) bool {
		return strings.Contains(failure.Stderr, "E: Could not get lock") || strings.Contains(failure.Stderr, "locked by another process")
	})
	return err
}

// refresh makes a repository that cannot be reached an error. Apt would only warn.
func (a apt) refresh(ctx context.Context) error {
	a.FromRepo = "" // it may not be in the lists yet
	return a.runLocked(ctx, a.command("apt-get", "-o", "APT::Update::Error-Mode=any", "update"))
}

func (a apt) change(ctx context.Context, args ...string) error {
	flags := []string{"-y", "-o", "Dpkg::Use-Pty=0", "-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"}
	if a.NewConfig {
		flags = []string{"-y", "-o", "Dpkg::Use-Pty=0", "-o", "DPkg::Options::=--force-confnew"}
	}
	if a.SkipVerify {
		flags = append(flags, "--allow-unauthenticated")
	}
	if a.Recommends != nil && *a.Recommends {
		flags = append(flags, "--install-recommends")
	} else if a.Recommends != nil {
		flags = append(flags, "--no-install-recommends")
	}
	return a.runLocked(ctx, a.command("apt-get", append(flags, args...)...))
}

func (a apt) install(ctx context.Context, wanted []selection, again bool) error {
	args := []string{"--allow-downgrades", "install", "--"}
	if again {
		args = slices.Insert(args, 0, "--reinstall")
	}
	for _, s := range wanted {
		switch {
		case s.file != "":
			args = append(args, s.file)
		case s.version != "":
			args = append(args, s.name+"="+s.version)
		default:
			args = append(args, s.name)
		}
	}
	return a.change(ctx, args...)
}

func (a apt) remove(ctx context.Context, unwanted []selection, purge bool) error {
	args := []string{"remove", "--"}
	if purge {
		args[0] = "purge"
	}
	for _, s := range unwanted {
		args = append(args, s.name)
	}
	return a.change(ctx, args...)
}

func (a apt) autoremove(ctx context.Context, purge bool) error {
	if purge {
		return a.change(ctx, "--purge", "autoremove")
	}
	return a.change(ctx, "autoremove")
}

func (a apt) upgrade(ctx context.Context, full bool) error { return a.change(ctx, upgradeVerb(full)) }

func (a apt) hold(ctx context.Context, names []string, held bool) error {
	verb := "unhold"
	if held {
		verb = "hold"
	}
	return a.runLocked(ctx, a.command("apt-mark", append([]string{verb, "--"}, names...)...))
}

package pkg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// manager is a package manager. Its commands never ask questions, and keep changed configuration files.
type manager interface {
	// database lists the files that change when a package does.
	database() []string
	// repositories lists the files that say where packages come from, and whether the lists predate them.
	repositories() (files []string, outdated bool)
	installed(ctx context.Context) (*inventory, error)
	// provided says whether an installed package stands in for a name.
	provided(ctx context.Context, name string, have *inventory) bool
	// offers and upgrades go by the lists as they are. A name that is not on offer is left out.
	offers(ctx context.Context, names []string) (map[string]offer, error)
	upgrades(ctx context.Context, full bool) (map[string]string, error)
	compare(a, b string) int
	fileEnding() string

	refresh(ctx context.Context) error
	install(ctx context.Context, wanted []selection, again bool) error
	remove(ctx context.Context, unwanted []selection, purge bool) error
	autoremove(ctx context.Context, purge bool) error
	upgrade(ctx context.Context, full bool) error
	hold(ctx context.Context, names []string, held bool) error
}

// selection is a package with an exact version or none, or else a file.
type selection struct{ name, version, file string }

// offer is what the repositories have of a package.
type offer struct {
	candidate string
	versions  []string
}

// inventory is what is installed. A package of a foreign architecture has that in its name.
type inventory struct {
	versions map[string][]string
	// leftovers are removed but not purged, and broken are only partly installed.
	leftovers, broken map[string]string
	held, virtual     map[string]bool
	// native lists the suffixes, such as ":amd64", that a name may carry and need not.
	native []string
}

func newInventory() *inventory {
	return &inventory{
		versions: map[string][]string{}, leftovers: map[string]string{}, broken: map[string]string{},
		held: map[string]bool{}, virtual: map[string]bool{},
	}
}

func (i *inventory) canonical(name string) string {
	for _, suffix := range i.native {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

// version is empty for a package that is not installed. Several are joined by commas, as in Salt.
func (i *inventory) version(name string) string { return strings.Join(i.versions[name], ",") }

func versionChange(before, after string) *value.Map {
	return execution.Transition(value.String(before), value.String(after))
}

// changesSince lists every package that differs, dependencies included.
func (i *inventory) changesSince(before *inventory) *value.Map {
	names := slices.Concat(
		slices.Collect(maps.Keys(before.versions)), slices.Collect(maps.Keys(i.versions)),
		slices.Collect(maps.Keys(before.leftovers)), slices.Collect(maps.Keys(before.broken)))
	slices.Sort(names)
	changes := value.NewMap()
	for _, name := range slices.Compact(names) {
		if was, is := before.version(name), i.version(name); was != is {
			changes.Set(name, versionChange(was, is))
		} else if remains := cmp.Or(before.leftovers[name], before.broken[name]); remains != "" && i.leftovers[name]+i.broken[name] == "" {
			changes.Set(name, versionChange(remains, is))
		}
	}
	return changes
}

// options are the arguments that every function and state takes.
type options struct {
	Refresh         *bool         `salt:"refresh"`
	FromRepo        string        `salt:"fromrepo,repo"`
	SkipVerify      bool          `salt:"skip_verify"`
	Recommends      *bool         `salt:"install_recommends"`
	NewConfig       bool          `salt:"force_conf_new"`
	EnableRepo      []string      `salt:"enablerepo"`
	DisableRepo     []string      `salt:"disablerepo"`
	DisableExcludes string        `salt:"disableexcludes"`
	Settings        []string      `salt:"setopt"`
	IgnoreEpoch     *bool         `salt:"ignore_epoch"`
	LockTimeout     time.Duration `salt:"lock_timeout"`
}

// Kind names a package manager.
type Kind string

// The package managers that are supported.
const (
	Apt Kind = "apt"
	DNF Kind = "dnf"
)

// KindOf chooses by the os_family grain, and refuses any other package manager by name.
func KindOf(host *execution.Host) (Kind, error) {
	family := "unknown"
	if grain, ok := host.Grains().Get("os_family"); ok {
		family = value.Text(grain)
	}
	other := "this host's package manager"
	switch family {
	case "Debian":
		return Apt, nil
	case "RedHat":
		return DNF, nil
	case "Suse":
		other = "zypper"
	case "Arch":
		other = "pacman"
	case "Alpine":
		other = "apk"
	case "Gentoo":
		other = "portage"
	case "Void":
		other = "xbps"
	}
	return "", fmt.Errorf("%s (os_family %s) is not supported, only apt and dnf; use cmd.run with unless", other, family)
}

// knowledge is what a job has found out. Stamps of the files behind it show when a command or another
// state has made it out of date.
type knowledge struct {
	inventory     *inventory
	databaseStamp string
	// refreshed is the stamp of the repositories at the last refresh, and refreshErr its outcome.
	refreshed  *string
	refreshErr error
	rpmFolder  string
}

// system is the host's package manager, set up for one call.
type system struct {
	manager
	options
	host  *execution.Host
	known *knowledge
}

func open(ctx context.Context, host *execution.Host, o options) (*system, error) {
	kind, err := KindOf(host)
	if err != nil {
		return nil, err
	}
	waiter, err := newWaiter(host, o.LockTimeout)
	if err != nil {
		return nil, err
	}
	s := &system{options: o, host: host, known: execution.Remembered[knowledge](host.Memo)}
	if kind == Apt {
		s.manager = apt{options: o, waiter: waiter, dryRun: host.Test}
		return s, nil
	}
	if s.known.rpmFolder == "" {
		if s.known.rpmFolder, err = findRPMFolder(ctx); err != nil {
			return nil, err
		}
	}
	s.manager = dnf{options: o, waiter: waiter, dryRun: host.Test, rpmFolder: s.known.rpmFolder}
	return s, nil
}

func stamp(files []string) string {
	var text strings.Builder
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && info.Size() > 0 {
			fmt.Fprintln(&text, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return text.String()
}

// inventory asks the package manager only if its database has changed.
func (s *system) inventory(ctx context.Context) (*inventory, error) {
	if now := stamp(s.database()); s.known.inventory == nil || now != s.known.databaseStamp {
		fresh, err := s.installed(ctx)
		if err != nil {
			return nil, err
		}
		s.known.inventory, s.known.databaseStamp = fresh, now
	}
	return s.known.inventory, nil
}

// freshen refreshes the lists if that is asked for, by the caller or by default, or if they are
// missing or older than a repository's definition. A job does so once for each set of definitions.
func (s *system) freshen(ctx context.Context, byDefault bool) error {
	files, outdated := s.repositories()
	now := stamp(files)
	if s.host.Test || !outdated && !*cmp.Or(s.Refresh, &byDefault) {
		return nil
	}
	if s.known.refreshed == nil || *s.known.refreshed != now {
		s.known.refreshed, s.known.refreshErr = &now, s.refresh(ctx)
	}
	return s.known.refreshErr
}

// track returns what work changed, even if it failed halfway.
func (s *system) track(ctx context.Context, work func() error) (*value.Map, error) {
	before, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	workErr := work()
	s.known.inventory = nil
	after, err := s.inventory(ctx)
	if err != nil {
		return nil, cmp.Or(workErr, err)
	}
	return after.changesSince(before), workErr
}

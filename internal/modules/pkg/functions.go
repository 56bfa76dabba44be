package pkg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

// install also upgrades a package that is there already, as in Salt.
func install(ctx context.Context, host *execution.Host, p installParameters) (value.Value, error) {
	s, have, targets, err := begin(ctx, host, p.request, p.options)
	if targets = p.narrow(targets, have); err != nil || len(targets) == 0 {
		return value.NewMap(), err
	}
	for i, t := range targets {
		if t.version == "" && have.version(t.name) != "" {
			targets[i].version = latest
		}
	}
	changes, err := s.installAll(ctx, targets, p, false)
	if err == nil && p.Hold != nil {
		_, err = s.setHolds(ctx, targets, *p.Hold)
	}
	return changes, err
}

func remove(purge bool) func(context.Context, *execution.Host, parameters) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, p parameters) (value.Value, error) {
		s, _, targets, err := begin(ctx, host, p.request, p.options)
		if err != nil {
			return nil, err
		}
		unwanted, err := s.removable(ctx, targets, purge)
		if err != nil || len(unwanted) == 0 {
			return value.NewMap(), err
		}
		return s.track(ctx, func() error { return s.remove(ctx, unwanted, purge) })
	}
}

func autoremove(ctx context.Context, host *execution.Host, p struct {
	ListOnly bool `salt:"list_only"`
	Purge    bool `salt:"purge"`
}) (value.Value, error) {
	if p.ListOnly {
		return nil, errors.New("list_only is not supported; run `apt-get -s autoremove` with cmd.run")
	}
	s, err := open(ctx, host, options{})
	if err != nil {
		return nil, err
	}
	return s.track(ctx, func() error { return s.autoremove(ctx, p.Purge) })
}

func hold(held bool) func(context.Context, *execution.Host, parameters) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, p parameters) (value.Value, error) {
		s, _, targets, err := begin(ctx, host, p.request, p.options)
		if err != nil {
			return nil, err
		}
		results := value.NewMap()
		for _, t := range targets {
			outcome, err := s.ensureHolds(ctx, []target{t}, held)
			if err != nil {
				return nil, err
			}
			result := results.Branch(t.name)
			result.Set("name", value.String(t.name))
			result.Set("changes", outcome.Changes.Clone().Branch(t.name))
			result.Set("result", value.Bool(true))
			result.Set("comment", value.String(outcome.Comment))
		}
		return results, nil
	}
}

func upgrade(ctx context.Context, host *execution.Host, p upgradeParameters) (value.Value, error) {
	s, err := open(ctx, host, p.options)
	if err != nil {
		return nil, err
	}
	pending, err := s.pending(ctx, p, true)
	if err != nil {
		return nil, err
	}
	return s.upgradeAll(ctx, p, pending)
}

type listUpgradesParameters struct {
	options
	Full *bool `salt:"dist_upgrade"`
}

func listUpgrades(ctx context.Context, host *execution.Host, p listUpgradesParameters) (value.Value, error) {
	s, err := open(ctx, host, p.options)
	if err != nil {
		return nil, err
	}
	pending, err := s.pending(ctx, upgradeParameters{Full: execution.UnlessOff(p.Full)}, true)
	upgrades := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		upgrades.Set(name, value.String(pending[name]))
	}
	return upgrades, err
}

type refreshParameters struct {
	// These two are Salt's, and mean nothing: a refresh that is asked for always runs, and reports a failure.
	CacheValidTime int  `salt:"cache_valid_time"`
	FailHard       bool `salt:"failhard"`
	options
}

func refreshDB(ctx context.Context, host *execution.Host, p refreshParameters) (value.Value, error) {
	p.Refresh = new(true)
	s, err := open(ctx, host, p.options)
	if err != nil {
		return nil, err
	}
	s.known.refreshed = nil
	return value.Bool(true), s.freshen(ctx, true)
}

type listParameters struct {
	AsList  bool `salt:"versions_as_list"`
	Removed bool `salt:"removed"`
}

func listPackages(ctx context.Context, host *execution.Host, p listParameters) (value.Value, error) {
	_, have, _, err := begin(ctx, host, request{Packages: value.NewList()}, options{})
	if err != nil {
		return nil, err
	}
	versions := have.versions
	if p.Removed {
		versions = map[string][]string{}
		for name, version := range have.leftovers {
			versions[name] = []string{version}
		}
	}
	packages := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		if p.AsList {
			packages.Set(name, value.Strings(versions[name]))
		} else {
			packages.Set(name, value.String(strings.Join(versions[name], ",")))
		}
	}
	return packages, nil
}

// namesParameters takes any number of names, and options by keyword.
type namesParameters struct{ execution.Rest }

func (p namesParameters) open(ctx context.Context, host *execution.Host) (*system, *inventory, []string, error) {
	var o options
	if err := value.Decode(p.Kwargs, &o); err != nil {
		return nil, nil, nil, err
	}
	if len(p.Args) == 0 {
		return nil, nil, nil, errors.New("needs the name of a package")
	}
	s, have, _, err := begin(ctx, host, request{Packages: value.NewList()}, o)
	if err != nil {
		return nil, nil, nil, err
	}
	var names []string
	for _, name := range p.Args {
		names = append(names, have.canonical(value.Text(name)))
	}
	return s, have, names, nil
}

// oneOrAll returns a bare version if one package was asked for by name, as in Salt.
func oneOrAll(names []string, versions *value.Map) value.Value {
	if version, ok := versions.Get(names[0]); ok && len(names) == 1 {
		return version
	}
	return versions
}

func version(ctx context.Context, host *execution.Host, p namesParameters) (value.Value, error) {
	_, have, names, err := p.open(ctx, host)
	if err != nil {
		return nil, err
	}
	versions := value.NewMap()
	for _, pattern := range names {
		matches := []string{pattern}
		if strings.Contains(pattern, "*") {
			matches = slices.DeleteFunc(slices.Sorted(maps.Keys(have.versions)), func(name string) bool { return !glob.Match(pattern, name) })
		}
		for _, name := range matches {
			versions.Set(name, value.String(have.version(name)))
		}
	}
	return oneOrAll(names, versions), nil
}

func latestVersion(ctx context.Context, host *execution.Host, p namesParameters) (value.Value, error) {
	s, have, names, err := p.open(ctx, host)
	for _, name := range names {
		err = errors.Join(err, checkName(name))
	}
	if err != nil {
		return nil, err
	}
	offers, err := s.lookUp(ctx, names, true)
	versions := value.NewMap()
	for _, name := range names {
		versions.Set(name, value.String(s.newer(offers[name], have.versions[name])))
	}
	return oneOrAll(names, versions), err
}

func upgradeAvailable(ctx context.Context, host *execution.Host, p namesParameters) (value.Value, error) {
	if len(p.Args) != 1 {
		return nil, errors.New("needs the name of one package")
	}
	newer, err := latestVersion(ctx, host, p)
	return value.Bool(newer != value.String("")), err
}

type compareParameters struct {
	A           string `salt:"pkg1"`
	B           string `salt:"pkg2"`
	IgnoreEpoch bool   `salt:"ignore_epoch"`
}

func compareVersions(ctx context.Context, host *execution.Host, p compareParameters) (value.Value, error) {
	s, err := open(ctx, host, options{})
	if err != nil {
		return nil, err
	}
	if p.IgnoreEpoch {
		p.A, p.B = withoutEpoch(p.A), withoutEpoch(p.B)
	}
	return value.Int(s.compare(p.A, p.B)), nil
}

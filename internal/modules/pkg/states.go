package pkg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// begin opens the package manager and reads which packages are meant.
func begin(ctx context.Context, host *execution.Host, r request, o options) (*system, *inventory, []target, error) {
	s, err := open(ctx, host, o)
	if err != nil {
		return nil, nil, nil, err
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	targets, err := r.targets(have)
	return s, have, targets, err
}

func failed(changes *value.Map, err error) (execution.Outcome, error) {
	return execution.Outcome{Changes: changes, Comment: err.Error(), Failed: true}, nil
}

func installedState(ctx context.Context, host *execution.Host, p installParameters) (execution.Outcome, error) {
	s, have, targets, err := begin(ctx, host, p.request, p.options)
	if err != nil {
		return execution.Outcome{}, err
	}
	return s.ensure(ctx, p.narrow(targets, have), p)
}

func latestState(ctx context.Context, host *execution.Host, p installParameters) (execution.Outcome, error) {
	s, have, targets, err := begin(ctx, host, p.request, p.options)
	if err != nil {
		return execution.Outcome{}, err
	}
	for i, t := range targets {
		if t.source != "" || t.conditions != nil {
			return execution.Outcome{}, fmt.Errorf("%s has a version or a source; use pkg.installed for that", t.name)
		}
		targets[i] = target{name: t.name, version: latest}
	}
	return s.ensure(ctx, p.narrow(targets, have), p)
}

func (p installParameters) narrow(targets []target, have *inventory) []target {
	return slices.DeleteFunc(targets, func(t target) bool { return p.OnlyUpgrade && have.version(t.name) == "" })
}

func (s *system) ensure(ctx context.Context, targets []target, p installParameters) (execution.Outcome, error) {
	if len(targets) == 0 {
		return execution.Outcome{Comment: "No packages to install provided"}, nil
	}
	p.UpdateHolds = p.UpdateHolds || p.Hold != nil && !*p.Hold
	outcome, err := s.ensureInstalled(ctx, targets, p)
	if err != nil || outcome.Failed || p.Hold == nil {
		return outcome, err
	}
	holds, err := s.ensureHolds(ctx, targets, *p.Hold)
	if err != nil {
		return failed(outcome.Changes, err)
	}
	if holds.Changes.Len() > 0 {
		outcome.Changes, outcome.Comment = value.Merge(holds.Changes, outcome.Changes), outcome.Comment+"\n"+holds.Comment
	}
	return outcome, nil
}

func (s *system) ensureInstalled(ctx context.Context, targets []target, p installParameters) (execution.Outcome, error) {
	unmet, err := s.unmet(ctx, targets, p.AllowUpdates)
	if err != nil {
		return execution.Outcome{}, err
	}
	if p.Reinstall {
		unmet = targets
	}
	if len(unmet) == 0 {
		return execution.Outcome{Comment: alreadyInstalled(targets)}, nil
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return execution.Outcome{}, err
	}
	if s.host.Test {
		changes := value.NewMap()
		for _, t := range unmet {
			changes.Set(t.name, versionChange(have.version(t.name), "installed"))
		}
		return execution.Outcome{Changes: changes, Comment: "The following packages would be installed/updated: " + listed(unmet)}, nil
	}
	changes, err := s.installAll(ctx, unmet, p, unmet[0].source == "")
	if err != nil {
		return failed(changes, err)
	}
	if still, err := s.unmet(ctx, unmet, p.AllowUpdates); err != nil {
		return failed(changes, err)
	} else if len(still) > 0 {
		return failed(changes, fmt.Errorf("the following packages failed to install/update: %s", listed(still)))
	}
	for _, t := range unmet {
		if _, changed := changes.Get(t.name); p.Reinstall && !changed {
			changes.Set(t.name, versionChange(have.version(t.name), have.version(t.name)))
		}
	}
	return execution.Outcome{Changes: changes, Comment: "The following packages were installed/updated: " + listed(unmet)}, nil
}

func alreadyInstalled(targets []target) string {
	switch {
	case !slices.ContainsFunc(targets, func(t target) bool { return t.version != "" }):
		return "All specified packages are already installed"
	case len(targets) == 1 && targets[0].version == latest:
		return "Package " + targets[0].name + " is already up-to-date"
	}
	return "All specified packages are already installed and are at the desired version"
}

func (s *system) ensureHolds(ctx context.Context, targets []target, held bool) (execution.Outcome, error) {
	names, err := s.setHolds(ctx, targets, held)
	if err != nil {
		return execution.Outcome{}, err
	}
	before, after, state := "install", "hold", "held"
	if !held {
		before, after, state = after, before, "unheld"
	}
	changes := value.NewMap()
	for _, name := range names {
		changes.Set(name, versionChange(before, after))
	}
	switch {
	case len(names) == 0:
		return execution.Outcome{Comment: "All specified packages are already " + state}, nil
	case s.host.Test:
		state = "would be " + state
	default:
		state = "are now " + state
	}
	return execution.Outcome{Changes: changes, Comment: fmt.Sprintf("The following packages %s: %s", state, strings.Join(names, ", "))}, nil
}

type parameters struct {
	request
	options
}

func holdState(held bool) func(context.Context, *execution.Host, parameters) (execution.Outcome, error) {
	return func(ctx context.Context, host *execution.Host, p parameters) (execution.Outcome, error) {
		s, _, targets, err := begin(ctx, host, p.request, p.options)
		if err != nil {
			return execution.Outcome{}, err
		}
		return s.ensureHolds(ctx, targets, held)
	}
}

func removeState(purge bool) func(context.Context, *execution.Host, parameters) (execution.Outcome, error) {
	done := "removed"
	if purge {
		done = "purged"
	}
	return func(ctx context.Context, host *execution.Host, p parameters) (execution.Outcome, error) {
		s, have, targets, err := begin(ctx, host, p.request, p.options)
		if err != nil {
			return execution.Outcome{}, err
		}
		unwanted, err := s.removable(ctx, targets, purge)
		if err != nil || len(unwanted) == 0 {
			return execution.Outcome{Comment: "All specified packages are already absent"}, err
		}
		if host.Test {
			var names []string
			changes := value.NewMap()
			for _, u := range unwanted {
				names = append(names, u.name)
				changes.Set(u.name, versionChange(have.version(u.name), done))
			}
			return execution.Outcome{Changes: changes, Comment: fmt.Sprintf("The following packages will be %s: %s.", done, strings.Join(names, ", "))}, nil
		}
		changes, err := s.track(ctx, func() error { return s.remove(ctx, unwanted, purge) })
		if err != nil {
			return failed(changes, err)
		}
		if still, err := s.removable(ctx, targets, purge); err != nil {
			return failed(changes, err)
		} else if len(still) > 0 {
			return failed(changes, fmt.Errorf("%s could not be %s", still[0].name, done))
		}
		return execution.Outcome{Changes: changes, Comment: "All targeted packages were " + done + "."}, nil
	}
}

type upgradeParameters struct {
	options
	Full     bool     `salt:"dist_upgrade"`
	Packages []string `salt:"pkgs"`
}

// pending returns the new version of each package that upgradeAll would change.
func (s *system) pending(ctx context.Context, p upgradeParameters, refreshByDefault bool) (map[string]string, error) {
	if err := s.freshen(ctx, refreshByDefault); err != nil {
		return nil, err
	}
	upgrades, err := s.upgrades(ctx, p.Full || p.Packages != nil)
	maps.DeleteFunc(upgrades, func(name, _ string) bool { return p.Packages != nil && !slices.Contains(p.Packages, name) })
	return upgrades, err
}

func (s *system) upgradeAll(ctx context.Context, p upgradeParameters, pending map[string]string) (*value.Map, error) {
	return s.track(ctx, func() error {
		if len(pending) == 0 {
			return nil
		}
		if p.Packages == nil {
			return s.upgrade(ctx, p.Full)
		}
		var wanted []selection
		for name, version := range pending {
			wanted = append(wanted, selection{name: name, version: version})
		}
		return s.install(ctx, wanted, false)
	})
}

type uptodateParameters struct {
	// Name is only a label.
	Name string `salt:"name"`
	upgradeParameters
}

func uptodateState(ctx context.Context, host *execution.Host, labelled uptodateParameters) (execution.Outcome, error) {
	p := labelled.upgradeParameters
	s, err := open(ctx, host, p.options)
	if err != nil {
		return execution.Outcome{}, err
	}
	pending, err := s.pending(ctx, p, false)
	if err != nil || len(pending) == 0 {
		return execution.Outcome{Comment: "System is already up-to-date"}, err
	}
	if !host.Test {
		changes, err := s.upgradeAll(ctx, p, pending)
		if err != nil {
			return failed(changes, err)
		}
		return execution.Outcome{Changes: changes, Comment: "Upgrade ran successfully"}, nil
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return execution.Outcome{}, err
	}
	changes := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		changes.Set(name, versionChange(have.version(name), pending[name]))
	}
	return execution.Outcome{Changes: changes, Comment: "System update will be performed"}, nil
}

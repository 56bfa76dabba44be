package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

type installParameters struct {
	request
	options
	Reinstall    bool  `salt:"reinstall"`
	AllowUpdates bool  `salt:"allow_updates"`
	OnlyUpgrade  bool  `salt:"only_upgrade"`
	Hold         *bool `salt:"hold"`
	UpdateHolds  bool  `salt:"update_holds"`
}

// unmet returns the targets that are not as wanted. When all are installed, it runs no program.
func (s *system) unmet(ctx context.Context, targets []target, allowUpdates bool) ([]target, error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	// Whether a package is the latest, and whether a name is only virtual, depends on the lists.
	var unmet, unsure []target
	for _, t := range targets {
		installed := have.versions[t.name]
		switch {
		case len(installed) == 0 && t.version == "" && t.source == "" && s.provided(ctx, t.name, have):
			unsure = append(unsure, t)
		case len(installed) > 0 && t.version == latest:
			if err := s.freshen(ctx, true); err != nil {
				return nil, err
			}
			unsure = append(unsure, t)
		case len(s.fitting(t.relaxed(allowUpdates), installed)) == 0:
			unmet = append(unmet, t)
		}
	}
	if len(unsure) == 0 {
		return unmet, nil
	}
	offers, err := s.lookUp(ctx, namesOf(unsure), false)
	for _, t := range unsure {
		if s.newer(offers[t.name], have.versions[t.name]) != "" {
			unmet = append(unmet, t)
		}
	}
	return unmet, err
}

// relaxed lets a later version stand for an exact one.
func (t target) relaxed(allowUpdates bool) target {
	if allowUpdates && len(t.conditions) == 1 && t.conditions[0].operator == "==" {
		t.conditions = []condition{{">=", t.conditions[0].version}}
	}
	return t
}

func (s *system) lookUp(ctx context.Context, names []string, refreshByDefault bool) (map[string]offer, error) {
	if err := s.freshen(ctx, refreshByDefault); err != nil {
		return nil, err
	}
	return s.offers(ctx, names)
}

// newer returns the candidate if it is later than every installed version.
func (s *system) newer(found offer, installed []string) string {
	if slices.ContainsFunc(installed, func(version string) bool { return s.compare(version, found.candidate) >= 0 }) {
		return ""
	}
	return found.candidate
}

// installAll installs in one transaction. One repository that is down does not keep packages from
// coming from the others, so a failed refresh is reported only beside a failed install.
func (s *system) installAll(ctx context.Context, targets []target, p installParameters, refreshByDefault bool) (*value.Map, error) {
	refreshErr := s.freshen(ctx, refreshByDefault)
	if errors.Is(refreshErr, errLocked) {
		return nil, refreshErr
	}
	changes, err := s.track(ctx, func() error {
		folder, err := os.MkdirTemp("", "natron-packages")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		wanted, err := s.choose(ctx, targets, folder)
		if err != nil {
			return err
		}
		return s.withoutHolds(ctx, targets, p.UpdateHolds, func() error { return s.install(ctx, wanted, p.Reinstall) })
	})
	if err != nil && refreshErr != nil {
		err = fmt.Errorf("%w\nBefore that, refreshing the package lists failed: %w", err, refreshErr)
	}
	return changes, err
}

// choose settles on the exact version of each target that asks for one, and fetches files into a folder.
func (s *system) choose(ctx context.Context, targets []target, folder string) ([]selection, error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	var offers map[string]offer
	if slices.ContainsFunc(targets, func(t target) bool { return t.version != "" }) {
		if offers, err = s.offers(ctx, namesOf(targets)); err != nil {
			return nil, err
		}
	}
	var wanted []selection
	for i, t := range targets {
		chosen, found := selection{name: t.name}, offers[t.name]
		fitting := s.fitting(t, found.versions)
		switch {
		case t.source != "":
			// Both tools tell a file from a name by its ending.
			chosen.file = filepath.Join(folder, fmt.Sprint(i, s.fileEnding()))
			if err := s.fetch(ctx, t.source, chosen.file); err != nil {
				return nil, fmt.Errorf("fetching the package %s: %w", t.name, err)
			}
		case t.version == "":
		case t.version == latest:
			chosen.version = s.newer(found, have.versions[t.name])
		case slices.Contains(fitting, found.candidate):
			chosen.version = found.candidate
		case len(fitting) > 0:
			chosen.version = slices.MaxFunc(fitting, s.compare)
		default:
			return nil, fmt.Errorf("no version fits %s; the repositories have %s", t, cmp.Or(strings.Join(found.versions, ", "), "none"))
		}
		wanted = append(wanted, chosen)
	}
	return wanted, nil
}

func (s *system) fetch(ctx context.Context, address, path string) error {
	local, err := source.Unverified(address).Path(ctx, s.host)
	if err != nil {
		return err
	}
	return os.Symlink(local, path)
}

// withoutHolds lifts the holds on targets while work runs, if that is allowed.
func (s *system) withoutHolds(ctx context.Context, targets []target, allowed bool, work func() error) error {
	have, err := s.inventory(ctx)
	if err != nil {
		return err
	}
	held := slices.DeleteFunc(namesOf(targets), func(name string) bool { return !have.held[name] })
	if len(held) == 0 {
		return work()
	}
	if !allowed {
		return fmt.Errorf("held, and so not changed: %s; set update_holds: True", strings.Join(held, ", "))
	}
	if err := s.hold(ctx, held, false); err != nil {
		return err
	}
	return errors.Join(work(), s.hold(context.WithoutCancel(ctx), held, true))
}

// setHolds returns the names whose hold changed or, in a dry run, would.
func (s *system) setHolds(ctx context.Context, targets []target, held bool) ([]string, error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(namesOf(targets), func(name string) bool { return have.held[name] == held })
	if len(names) == 0 || s.host.Test {
		return names, nil
	}
	s.known.inventory = nil
	return names, s.hold(ctx, names, held)
}

// removable returns the targets that there is something to remove of.
func (s *system) removable(ctx context.Context, targets []target, purge bool) ([]selection, error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	var unwanted []selection
	for _, t := range targets {
		for _, version := range s.fitting(t, have.versions[t.name]) {
			unwanted = append(unwanted, selection{name: t.name, version: version})
		}
		if have.broken[t.name] != "" || purge && have.leftovers[t.name] != "" {
			unwanted = append(unwanted, selection{name: t.name})
		}
	}
	return unwanted, nil
}

// Package top reads top files, which say which SLS files each minion gets.
//
// A malformed target is an error with its file and line, even for a minion that it was not meant for.
package top

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/value"
)

// Options narrow a highstate.
type Options struct {
	// Env, if set, is the one environment whose top file is read and whose section counts.
	Env string
	// File, if set, is read in place of top.sls, and must exist.
	File string
}

// Match returns the states that the top files give this host.
func Match(ctx context.Context, host *execution.Host, options Options) ([]Environment, error) {
	r, err := newReader(ctx, host, "file_roots", options.File)
	if err != nil {
		return nil, err
	}
	rules, err := r.stateRules(ctx, options)
	if err != nil {
		return nil, err
	}
	return Select(rules, func(rule Rule) (bool, error) {
		minion, err := MinionOf(ctx, host, rule.Target)
		if err != nil {
			return false, err
		}
		return rule.Matches(minion)
	})
}

// MinionOf loads as much of a host as a target looks at.
func MinionOf(ctx context.Context, host *execution.Host, t *target.Target) (minion target.Minion, err error) {
	minion.ID = host.ID
	if len(t.Grains()) > 0 {
		minion.Grains = host.Grains()
	}
	if t.UsesPillar() {
		minion.Pillar, err = host.Pillar(ctx)
	}
	return minion, err
}

// merging holds the settings that say how several environments' top files combine.
type merging struct {
	Strategy   string   `salt:"top_file_merging_strategy"`
	DefaultTop string   `salt:"default_top"`
	OnlyTop    string   `salt:"state_top_saltenv"`
	Order      []string `salt:"env_order"`
}

func (r *reader) stateRules(ctx context.Context, options Options) ([]Rule, error) {
	how := merging{Strategy: "merge", DefaultTop: "base"}
	if err := value.Decode(r.host.Options, &how); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"merge", "same", "merge_all"}, how.Strategy) {
		return nil, value.Errorf(r.host.Options.Pos("top_file_merging_strategy"), "top_file_merging_strategy must be merge, same or merge_all")
	}
	environments, err := r.narrowed(cmp.Or(options.Env, how.OnlyTop), "saltenv")
	if err != nil {
		return nil, err
	}
	if len(how.Order) > 0 && len(environments) > 1 {
		environments = inOrder(environments, how.Order)
	}
	files := map[string][]section{}
	for _, env := range environments {
		if sections, found, err := r.read(ctx, env); err != nil {
			return nil, err
		} else if found {
			files[env] = sections
		}
	}
	if options.File != "" && len(files) == 0 {
		return nil, fmt.Errorf("there is no top file %s in %s", r.file, strings.Join(environments, ", "))
	}
	sections := how.combine(environments, files)
	if options.Env != "" {
		sections = only(options.Env, sections)
	}
	rules, err := r.rules(sections, how.Strategy != "merge_all")
	return slices.Concat(rules...), err
}

// combine picks the sections that count. By default those are all of base's top file, and from any
// other its own environment's, unless base's has that too.
func (how merging) combine(environments []string, files map[string][]section) []section {
	var sections []section
	if how.Strategy == "merge" {
		sections = slices.Clone(files["base"])
	}
	for _, env := range environments {
		switch own := files[env]; {
		case how.Strategy == "merge_all" || how.OnlyTop != "" && env != "base":
			sections = append(sections, own...)
		case how.Strategy == "same" && len(own) == 0:
			sections = append(sections, only(env, files[how.DefaultTop])...)
		case len(only(env, sections)) == 0:
			sections = append(sections, only(env, own)...)
		}
	}
	return sections
}

// narrowed returns the one environment that a setting names, or all if it is empty.
func (r *reader) narrowed(env, setting string) ([]string, error) {
	switch {
	case env == "":
		return r.environments, nil
	case slices.Contains(r.environments, env):
		return []string{env}, nil
	}
	return nil, &UnknownEnvError{Setting: setting, Env: env}
}

// UnknownEnvError says that a run was confined to an environment that does not exist.
type UnknownEnvError struct{ Setting, Env string }

func (e *UnknownEnvError) Error() string {
	return fmt.Sprintf("%s names the environment %q, which has no roots; correct it or add them", e.Setting, e.Env)
}

// PillarRules returns the rules of the pillar's top files, which host.Files serves, in the order in
// which they apply. Every section of every top file counts, unless env names one environment.
func PillarRules(ctx context.Context, host *execution.Host, env string) ([]Rule, error) {
	r, err := newReader(ctx, host, "pillar_roots", "")
	if err != nil {
		return nil, err
	}
	environments, err := r.narrowed(env, "pillarenv")
	if err != nil {
		return nil, err
	}
	var sections []section
	for _, env := range environments {
		own, _, err := r.read(ctx, env)
		if err != nil {
			return nil, err
		}
		sections = append(sections, own...)
	}
	if env != "" {
		sections = only(env, sections)
	}
	groups, err := r.rules(sections, true)
	for _, rules := range groups {
		sort.SliceStable(rules, func(i, j int) bool { return rules[i].order < rules[j].order })
	}
	return slices.Concat(groups...), err
}

package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/top"
	"github.com/natron-fleet/natron/value"
)

func (env *environment) checkTop(ctx context.Context, f *file, pillar bool) {
	env.checkIncludes(ctx, f, false)
	for _, section := range f.root.Children {
		if section.Key == "include" {
			continue
		}
		for _, rule := range section.Children {
			if rule.Item {
				env.addIn(f.path, rule.Place, Error, Target, "an environment in a top file holds targets, as in `'*': [common]`, not a list")
				break
			}
			env.checkRule(ctx, f, section.Key, rule, pillar)
		}
	}
}

func (env *environment) checkRule(ctx context.Context, f *file, section string, written *outline.Node, pillar bool) {
	// The SLS names under a computed target can still be looked for.
	known := *written
	if !outline.Known(known.Key) {
		env.addIn(f.path, written.Place, Undecided, Computed, "this target is computed")
		known.Key, known.Children = "*", written.Scalars()
	}
	known.Children = slices.DeleteFunc(slices.Clone(known.Children), func(item *outline.Node) bool { return !item.Certain() })
	given, _ := env.options.Get("nodegroups")
	nodegroups, _ := given.(*value.Map)
	rule, err := top.CompileRule(section, known.Entry(f.path), env.siblings, nodegroups)
	if err != nil {
		env.refuseIn(f.path, written.Place, Target, err)
		return
	}
	for _, sls := range rule.SLS {
		if named := env.slsFile(sls.Name); named != nil && sls.Env == env.name {
			named.applied = true
		}
		if !sls.IgnoreMissing && outline.Known(sls.Env+sls.Name) && !env.hasSLS(ctx, sls.Env, sls.Name) {
			at := outline.Place{Line: sls.Pos.Line, Reach: written.Reach}
			env.addIn(f.path, at, Error, MissingSLS, "the SLS "+sls.Name+" is not in the environment "+sls.Env)
		}
	}
	if !pillar || isSet(env.options, "trust_minion_grains") {
		return
	}
	for _, grain := range rule.Target.Grains() {
		if grain != "id" && !grains.IsFact(grain) && !grains.IsHostName(grain) {
			env.addIn(f.path, written.Place, Warning, ClaimedGrain,
				fmt.Sprintf("this target goes by the custom grain %q, so the pillar fails for a minion that only claims it", grain))
		}
	}
}

package top_test

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/top"
)

func TestMatch(t *testing.T) {
	const (
		baseTop = "{base: {'*': [b]}, dev: {'*': [dev-by-base]}}"
		devTop  = "{base: {'*': [base-by-dev]}, dev: {'*': [d]}}"
	)
	for name, c := range map[string]struct {
		base, dev, options string
		top.Options
		want, fails string
	}{
		"every kind of match": {
			base: `base:
  'min*': [a, b]
  'db*': [never]
  'os:Debian': [{match: grain}, c, a]
  'I@tier:gold and not G@os:Alpine': d
  all: [{match: nodegroup}, e, {dev: f}]
  '{{ grains.id }}':
`,
			options: "nodegroups: {all: '*'}", want: "base:a base:b base:c base:d base:e dev:f",
		},
		"no top file":             {},
		"base's top file wins":    {base: baseTop, dev: devTop, want: "base:b dev:dev-by-base"},
		"others fill base's gaps": {base: "base: {'*': [b]}", dev: devTop, want: "base:b dev:d"},
		"same":                    {base: baseTop, dev: devTop, options: "top_file_merging_strategy: same", want: "base:b dev:d"},
		"same with default_top":   {base: baseTop, options: "top_file_merging_strategy: same", want: "base:b dev:dev-by-base"},
		"merge_all":               {base: baseTop, dev: devTop, options: "top_file_merging_strategy: merge_all", want: "base:b base:base-by-dev dev:dev-by-base dev:d"},
		"one saltenv":             {base: baseTop, dev: devTop, Options: top.Options{Env: "dev"}, want: "dev:d"},
		"state_top_saltenv":       {base: baseTop, dev: devTop, options: "state_top_saltenv: dev", want: "base:base-by-dev dev:d"},
		"includes, in a loop":     {base: "{include: [more], base: {'*': [b]}}", want: "base:b base:more"},
		"another file":            {base: baseTop, Options: top.Options{Env: "base", File: "more.sls"}, want: "base:more base:b"},
		"missing other file":      {Options: top.Options{File: "gone.sls"}, fails: "no top file gone.sls"},
		"missing include":         {base: "include: [gone]", fails: `top.sls:1: the included top file "gone"`},
		"unknown saltenv":         {Options: top.Options{Env: "qa"}, fails: `environment "qa"`},
		"bad target":              {base: "base:\n  'a or': [b]", fails: "top.sls:2: the target ends"},
		"misspelt option":         {base: "base:\n  'os:Debian':\n    - mach: grain", fails: `top.sls:3: "mach"`},
		"no environment":          {base: "'*': [a]", fails: "top.sls:1: an environment"},
	} {
		t.Run(name, func(t *testing.T) {
			roots := map[string][]string{}
			for env, text := range map[string]string{"base": c.base, "dev": c.dev} {
				files := map[string]string{"more.sls": "{include: [top], base: {'m*': [more]}}"}
				if text != "" {
					files["top.sls"] = text
				}
				roots[env] = []string{executiontest.Tree(t, files)}
			}
			host := executiontest.New(t, executiontest.Options{Grains: "{id: minion, os: Debian}", Pillar: "tier: gold"})
			host.Files, host.Options = fileserver.NewRoots(roots).Snapshot(), executiontest.Map(t, c.options)
			matched, err := top.Match(t.Context(), host, c.Options)
			if err != nil && c.fails != "" {
				testenv.WantText(t, err.Error(), c.fails)
				return
			}
			var got []string
			for _, env := range matched {
				for _, sls := range env.SLS {
					got = append(got, env.Name+":"+sls.Name)
				}
			}
			if err != nil || c.fails != "" || strings.Join(got, " ") != c.want {
				t.Errorf("got %v, %v; want %s%s", got, err, c.want, c.fails)
			}
		})
	}
}

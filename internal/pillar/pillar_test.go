package pillar_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/modules/config"
	"github.com/natron-fleet/natron/internal/modules/grains"
	"github.com/natron-fleet/natron/internal/modules/match"
	"github.com/natron-fleet/natron/internal/pillar"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

type files = map[string]string

// source serves the first tree as base, and any second as dev.
func source(tb testing.TB, options string, trees ...files) pillar.Source {
	roots := map[string][]string{}
	for i, tree := range trees {
		roots[[]string{"base", "dev"}[i]] = []string{executiontest.Tree(tb, tree)}
	}
	return pillar.Source{
		Files: fileserver.NewRoots(roots).Snapshot(), Options: executiontest.Map(tb, options),
		Table: execution.NewTable(grains.Module, config.Module, match.Module),
	}
}

// outcome is the pillar as Python prints it, or the error.
func outcome(t *testing.T, from pillar.Source, minion pillar.Minion) string {
	compiled, err := pillar.Compile(t.Context(), from, minion)
	if err != nil && compiled != nil {
		t.Errorf("got part of a pillar with the error %v", err)
	}
	if err != nil {
		return err.Error()
	}
	return value.Repr(compiled)
}

func TestFilesCombineAsInSalt(t *testing.T) {
	tree := files{
		"a.sls": "{m: {x: 1, y: 1}, l: [1]}", "b.sls": "{m: {y: 2}, l: [2]}", "empty.sls": "",
		"over.sls":     "{include: [a], m: {x: 3}}",
		"app/init.sls": "include: [.part]", "app/part.sls": "{include: [..b], part: {{ sls }} }",
		"user.sls":  "name: {{ who }}",
		"keyed.sls": "include: [{user: {defaults: {who: ann}, key: 'u:1'}}, {user: {defaults: {who: bob}, key: 'u:2'}}]",
		"loop.sls":  "{include: [loop], k: 1}", "broken.sls": "include: [gone]",
	}
	for _, c := range [][3]string{
		{"'*': [a, empty, b]", "", "{'m': {'x': 1, 'y': 2}, 'l': [2]}"},
		{"'*': [a, b]", "pillar_merge_lists: True", "{'m': {'x': 1, 'y': 2}, 'l': [1, 2]}"},
		{"'*': [a, b]", "pillar_source_merging_strategy: overwrite", "{'m': {'y': 2}, 'l': [2]}"},
		{"'*': [a, {order: 2}], 'w*': [b, {order: 1}]", "", "{'m': {'y': 1, 'x': 1}, 'l': [1]}"},
		{"'*': ['[ba]']", "", "{'m': {'x': 1, 'y': 2}, 'l': [2]}"},
		{"'*': [over]", "", "{'m': {'x': 3, 'y': 1}, 'l': [1]}"},
		{"'*': [over]", "pillar_includes_override_sls: True", "{'m': {'x': 1, 'y': 1}, 'l': [1]}"},
		{"'*': [app]", "", "{'m': {'y': 2}, 'l': [2], 'part': 'app.part'}"},
		{"'*': [keyed]", "", "{'u': {'1': {'name': 'ann'}, '2': {'name': 'bob'}}}"},
		{"'*': [loop]", "", "{'k': 1}"},
		{"'*': [gone, loop, {ignore_missing: True}]", "", "{'k': 1}"},
		{"'*': [a, gone]", "", `top.sls:1: the pillar SLS "gone" is not in the environment base`},
		{"'*': [broken]", "", `broken.sls:1: the pillar SLS "gone"`},
		{"'*': [a]", "ext_pillar: [{git: [x]}]", "test.yaml:1: ext_pillar is not supported"},
		{"'db*': [a]", "ext_pillar: []", "{}"},
	} {
		tree["top.sls"] = "base: {" + c[0] + "}"
		if got := outcome(t, source(t, c[1], tree), pillar.Minion{ID: "web1"}); !strings.HasPrefix(got, c[2]) {
			t.Errorf("%s with %q:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestPillarEnvConfinesThePillar(t *testing.T) {
	base := files{"top.sls": "base: {'*': [a]}", "a.sls": "{base: 1, last: {{ saltenv }} }"}
	dev := files{"top.sls": "dev: {'*': [a]}", "a.sls": "{dev: 1, last: {{ saltenv }} }"}
	for _, c := range [][3]string{
		{"", "", "{'base': 1, 'last': 'dev', 'dev': 1}"},
		{"pillarenv: base", "", "{'base': 1, 'last': 'base'}"},
		{"pillarenv: base", "dev", "{'dev': 1, 'last': 'dev'}"},
		{"", "qa", `pillarenv names the environment "qa"`},
	} {
		testenv.WantText(t, outcome(t, source(t, c[0], base, dev), pillar.Minion{ID: "web1", Env: c[1]}), c[2])
	}
}

// boaster reports more about itself than the master holds.
func boaster(t *testing.T) pillar.Minion {
	return pillar.Minion{
		ID:       "web1",
		Reported: executiontest.Map(t, "{id: db1, os: Debian, host: db1, role: db, env: prod, tags: {team: a, vault: yes}}"),
		Enrolled: executiontest.Map(t, "{host: web1, role: db}"),
		Assigned: executiontest.Map(t, "{env: dev, rack: 7, tags: {team: a}}"),
	}
}

func wantClaim(t *testing.T, what string, from pillar.Source, grain string) {
	t.Helper()
	_, err := pillar.Compile(t.Context(), from, boaster(t))
	if _, ok := errors.AsType[*pillar.ClaimError](err); !ok {
		t.Errorf("%s: got %v, want a refused claim", what, err)
		return
	}
	testenv.WantText(t, err.Error(), `"`+grain+`"`, ".sls", "profile or map", "natron key --grains", "grains.setval", "trust_minion_grains: True")
}

func TestTopRulesGoByWhatTheMasterHolds(t *testing.T) {
	tree := func(rule string) pillar.Source {
		return source(t, "", files{"top.sls": "base: {'" + rule + "': [s]}", "s.sls": "s: 1"})
	}
	for rule, matches := range map[string]bool{
		"G@os:Debian": true, "G@host:web1": true, "G@env:dev": true, "G@rack:7": true, "G@tags:team:a": true, "web1 or G@role:db": true, "not G@env:prod": true,
		"db1": false, "G@id:db1": false, "G@role:web": false, "db* and G@role:db": false,
	} {
		if got := outcome(t, tree(rule), boaster(t)); got != map[bool]string{true: "{'s': 1}", false: "{}"}[matches] {
			t.Errorf("%s: got %s", rule, got)
		}
	}
	for rule, grain := range map[string]string{
		"G@role:db": "role", "not G@role:db": "role", "G@env:prod": "env", "P@host:db.*": "host", "G@tags:vault": "tags", "G@*:db": "role",
	} {
		wantClaim(t, rule, tree(rule), grain)
	}
	trusting, local := tree("G@role:db and G@env:prod and G@id:web1"), tree("G@role:db")
	trusting.TrustMinionGrains, local.Local = true, true
	for _, from := range []pillar.Source{trusting, local} {
		testenv.WantText(t, outcome(t, from, boaster(t)), "{'s': 1}")
	}
}

func TestTemplatesGoByWhatTheMasterHolds(t *testing.T) {
	tree := func(text string) pillar.Source {
		return source(t, "", files{"top.sls": "base: {'*': [s]}", "s.sls": text})
	}
	held := "s: {{ grains.id }} {{ grains['host'] }} {{ grains.get('env') }} {{ salt['grains.get']('tags:team') }} {{ grains.os }} {{ grains.get('no', 0) }} {{ opts.id }}"
	testenv.WantText(t, outcome(t, tree(held), boaster(t)), "{'s': 'web1 web1 dev a Debian 0 web1'}")
	for read, grain := range map[string]string{
		"grains.role": "role", "grains['role'] | default('x')": "role", "grains.get('role', 'x')": "role", "'role' in grains": "role",
		"grains.role is defined": "role", "grains | json": "role", "grains.copy().get('role')": "role", "grains | traverse('role')": "role",
		"salt['grains.get']('role')": "role", "salt['config.get']('role')": "role", "salt['match.grain']('role:db')": "role",
		"salt['grains.filter_by']({'db': 1}, 'role')": "role", "salt['grains.items']().get('role')": "role",
		"grains.tags.get('vault')": "tags:vault", "salt['grains.get']('tags:vault')": "tags:vault",
	} {
		wantClaim(t, read, tree("s: {{ "+read+" }}"), grain)
	}
	wantClaim(t, "a top file", source(t, "", files{"top.sls": "{% if grains.get('role') %}{% endif %}"}), "role")
}

func TestAFactCannotReachAnotherMinionsFile(t *testing.T) {
	for template, crafted := range map[string]string{
		"include:\n  - os.{{ grains.os }}":         "Debian\n  - secret",
		"{% include 'os/' ~ grains.os ~ '.sls' %}": "../secret",
	} {
		from := source(t, "", files{"top.sls": "base: {'*': [s]}", "s.sls": template, "os/Debian.sls": "apt: 1", "secret.sls": "key: 1"})
		for reported, want := range map[string]string{"Debian": "{'apt': 1}", crafted: `depends on the grain "os"`} {
			minion := pillar.Minion{ID: "web1", Reported: value.NewMap()}
			minion.Reported.Set("os", value.String(reported))
			testenv.WantText(t, outcome(t, from, minion), want)
		}
	}
}

func TestARenderErrorFailsThePillarAndTellsTheMinionOnlyWhere(t *testing.T) {
	for _, text := range []string{
		"a: 1\nb: {{ {'db1': 'hunter2'}['db2'] }}", "db2: 1\ndb2: hunter2", "a: 1\npassword: [hunter2, db2", "a: 1\n{{ raise('db2') }} # hunter2",
	} {
		from := source(t, "", files{"top.sls": "base: {'*': [good, bad]}", "good.sls": "k: 1", "bad.sls": text})
		core, logged := observer.New(zap.InfoLevel)
		from.Log = zap.New(core)
		if got := outcome(t, from, pillar.Minion{ID: "web1"}); got != "bad.sls:2: the pillar of web1 failed to render; the master's log has the cause" {
			t.Errorf("%q: got %s", text, got)
		}
		if entries := logged.All(); len(entries) != 1 || strings.Contains(fmt.Sprint(entries[0].ContextMap()), "hunter2") {
			t.Errorf("%q: logged %v", text, entries)
		}
		from.Local = true
		testenv.WantText(t, outcome(t, from, pillar.Minion{ID: "web1"}), "bad.sls:2", "hunter2")
	}
}

// fleetTree has ten files, of which one differs for each minion.
func fleetTree(tb testing.TB) func() pillar.Source {
	tree := files{"top.sls": "base: {'*': ['common.*', own], 'G@os:Debian and not E@db': [own]}", "own.sls": "{% do grains.update(x=1) %}shared: {id: {{ grains.id }} }"}
	for i := range 9 {
		tree[fmt.Sprintf("common/c%d.sls", i)] = fmt.Sprintf("shared: {k%d: [a, b, c]}\napp%[1]d: {port: 80, users: {ann: {uid: 1}, bob: {uid: 2}}}", i)
	}
	roots, from := fileserver.NewRoots(map[string][]string{"base": {executiontest.Tree(tb, tree)}}), source(tb, "")
	return func() pillar.Source {
		fresh := from
		fresh.Files = roots.Snapshot()
		return fresh
	}
}

func TestConcurrentCompilesShareNothing(t *testing.T) {
	from := fleetTree(t)
	var all sync.WaitGroup
	for i := range 200 {
		all.Go(func() {
			id := fmt.Sprint("web", i)
			compiled, err := pillar.Compile(t.Context(), from(), pillar.Minion{ID: id})
			if got, _ := value.Traverse(compiled, "shared:id", ""); err != nil || got != value.String(id) || compiled.Branch("app0").Len() != 2 {
				t.Errorf("%s: got %v, %v", id, compiled, err)
				return
			}
			compiled.Branch("app0").Set(id, value.None{})
		})
	}
	all.Wait()
}

func BenchmarkCompile(b *testing.B) {
	from := fleetTree(b)
	for i := 0; b.Loop(); i++ {
		testenv.Must(pillar.Compile(b.Context(), from(), pillar.Minion{ID: fmt.Sprint("web", i)}))
	}
}

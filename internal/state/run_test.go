package state_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/value"
)

func TestStatesEndAsTheirArgumentsSay(t *testing.T) {
	expand := strings.NewReplacer("CHANGES", "test.succeed_with_changes", "FAILS", "test.fail_without_changes", "; ", "\n")
	for _, c := range []struct{ name, sls, words, want, mention string }{
		{"a repeated argument is no silent loss", "a: FAILS; c: {CHANGES: [require: [a],;   require: []]}", "", "a! c+", "main.sls:3: require is given twice, and this one replaces that of main.sls:2"},
		{"require_any takes one success", "a: FAILS; b: test.nop; c: {CHANGES: [require_any: [a, b]]}", "", "a! b c+", ""},
		{"require_any fails with none", "a: FAILS; c: {CHANGES: [require_any: [a]]}", "", "a! c!", "One or more requisite failed: main.a"},
		{"watch_any fires past a failure", "a: FAILS; b: CHANGES; c: {test.nop: [watch_any: [a, b]]}", "", "a! b+ c+", "'test: b'"},
		{"watch without a hook requires", "c: {probe.plain: [watch: [a]]}; a: CHANGES", "", "a+ c", ""},
		{"onchanges fails on a failure", "a: FAILS; b: CHANGES; c: {CHANGES: [onchanges: [a, b]]}", "", "a! b+ c!", ""},
		{"onchanges_any does not", "a: FAILS; b: CHANGES; c: {CHANGES: [onchanges_any: [a, b]]}", "", "a! b+ c+", ""},
		{"onfail takes one failure", "a: FAILS; b: test.nop; c: {CHANGES: [onfail: [a, b]]}", "", "a! b c+", ""},
		{"onfail_all takes all", "c: {CHANGES: [onfail_all: [a, b]]}; a: FAILS; b: test.nop", "", "a! b c", "onfail req did not change"},
		{"prereq waits for a change", "a: test.nop; b: {CHANGES: [prereq: [a]]}", "", "b a", "No changes detected"},
		{"prereq chains", "c: CHANGES; b: {CHANGES: [prereq: [c]]}; a: {CHANGES: [prereq: [b]]}", "", "a+ b+ c+", ""},
		{"a failed prereq holds its target", "a: {CHANGES: [prereq_in: [b]]}; b: FAILS", "", "b! a!", ""},
		{"prereq foresees a watch", "b: {CHANGES: [prereq: [a]]}; a: {test.nop: [watch: [c], require: [b]]}; c: CHANGES", "", "c+ b+ a+", ""},
		{"a state learns what it requires", "a: {test.nop: [name: x, require_in: [d]]}; b: test.nop; c: probe.plain; d: {probe.requires: [watch: [b, c]]}", "", "a b c d", "'x and b'"},
		{"a listener runs once, last", "l: {test.nop: [listen: [a]]}; a: CHANGES; b: {CHANGES: [listen_in: [test: l]]}", "", "l a+ b+ listener_l+", ""},
		{"listening to nothing fails", "l: {test.nop: [listen: [test: gone]]}", "", "l listen_gone!", "main.sls:1"},
		{"a name with brackets is found", "b: {test.nop: [require: ['[ -e a ]']]}; a: {test.nop: [name: '[ -e a ]']}", "", "a b", ""},
		{"an excluded state adds no requisite", "exclude: [id: a]; a: {FAILS: [require_in: [b]]}; b: test.nop", "", "b", ""},
		{"exclude as an argument", "a: FAILS; b: test.nop", "exclude=[{id: a}]", "b", ""},
		{"a bare _in that finds nothing warns", "a: {test.nop: [require_in: [gone]]}", "", "a", "main.sls:1: require_in names `id: gone`"},
		{"failhard for the run", "a: {FAILS: [failhard: False]}; b: FAILS; c: test.nop", "failhard=True", "a! b!", ""},
		{"a guard calls a function", "a: {CHANGES: [unless: [{fun: test.echo, args: [x]}]]}; b: {CHANGES: [onlyif: [{fun: test.kwarg, k: 0, get_return: k}]]}", "", "a b", ""},
		{"a guard stops the hook", "a: CHANGES; b: {test.nop: [watch: [a], onlyif: exit 1]}", "", "a+ b", "onlyif condition is false"},
		{"an unless that cannot start fails", "a: {probe.plain: [unless: exit 0, cwd: /no/such]}", "", "a!", "unless could not be checked"},
		{"but not in a dry run", "a: {probe.plain: [unless: exit 0, cwd: /no/such]}", "test=True", "a?", ""},
		{"check_cmd decides", "a: {FAILS: [check_cmd: [exit 0]]}; b: {test.nop: [check_cmd: [exit 0, exit 1]]}", "", "a b!", ""},
		{"retry gives up", "a: {FAILS: [retry: {attempts: 3, interval: 0}]}", "", "a!", "Attempt 2: Returned"},
		{"a misspelt retry fails", "a: {test.nop: [retry: {atempts: 3}]}", "", "a!", `did you mean "attempts"`},
		{"umask reaches commands", "a: {module.run: [cmd.run: [umask], umask: 027]}", "", "a+", "0027"},
		{"and so does runas", "a: {module.run: [cmd.run: [id], runas: no-such-user]}", "", "a!", "no-such-user"},
		{"a near miss fails", "a:;   probe.plain:;   - mdoe: 644", "", "a!", "main.sls:3: 'mdoe' is an invalid keyword argument for 'probe.plain'; did you mean 'mode'?"},
		{"a misspelt requisite fails anywhere", "a: {test.nop: [requires: [b]]}", "", "a!", "did you mean 'require'?"},
		{"unless strict is off", "a: {probe.plain: [mdoe: 644, strict: False]}", "", "a", "'warnings'"},
		{"another unknown name warns", "a: {probe.plain: [user: x]}", "", "a", "'user' is an invalid keyword"},
		{"ignored and empty arguments pass", "a: {probe.plain: [win_owner: x, selinux: ~, parallel: True, saltenv: dev, mode: 0640]}", "", "a", "'comment': 'dev 0640', '__sls__'"},
		{"an unsupported one that is off passes", "a: {probe.plain: [selinux: False]}", "", "a", ""},
		{"an unsupported one fails", "a: {probe.plain: [selinux: x]}", "", "a!", "does not support selinux"},
		{"so does a slot", "a: {probe.plain: [mode: '__slot__:salt:test.echo(1)']}", "", "a!", "slot"},
		{"an unknown function fails alone", "a: mysql_user.present; b: test.nop", "", "a! b", "main.sls:1: State 'mysql_user.present' was not found"},
		{"Python is named", "a: own.thing; b: {module.run: [name: mine.thing]}", "", "a! b!", "salt://_modules/mine.py"},
		{"a panic fails alone", "a: probe.panics; b: test.nop", "", "a! b", "out of range"},
		{"module.run in the older style", "a: {module.run: [name: test.echo, text: hello]}", "", "a+", "'ret': 'hello'"},
		{"module.run fails on False", "a: {module.run: [test.false: []]}; b: {module.run: [name: test.false]}", "", "a! b!", ""},
		{"module.wait waits", "a: CHANGES; b: {module.wait: [name: test.true]}; c: {module.wait: [test.echo: [text: x], watch: [a]]}", "", "a+ b c+", "test.echo: x"},
		{"module.run calls nothing in a dry run", "a: {module.run: [name: test.exception]}", "test=True", "a?", ""},
		{"a state applies states", "a: {module.run: [state.apply: [other]]}", "", "a+", "inner"},
		{"so does a template", "a: {test.show_notification: [text: {{ salt['state.apply']('other') | length }} ran]}", "", "a", "1 ran"},
		{"but not without end", "a: {module.run: [state.apply: [main]]}", "", "a!", "limit of 16"},
		{"check_pillar sees an override", "a: {test.check_pillar: [integer: 'n:m']}; b: {test.check_pillar: [string: 'n:m']}", `pillar={"n":{"m":1}}`, "a b!", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			host := newHost(t, map[string]string{"main.sls": expand.Replace(c.sls), "other.sls": "inner: test.nop", "_states/own.py": "", "_modules/mine.py": ""})
			words := []string{"main"}
			if c.words != "" {
				words = append(words, c.words)
			}
			ran := apply(t, host, words...)
			if ran.brief() != c.want || (ran.Retcode == 2) != strings.Contains(c.want, "!") {
				t.Errorf("got %s with code %d, want %s: %s", ran.brief(), ran.Retcode, c.want, value.Text(ran.Value))
			}
			ran.mustMention(t, c.mention)
		})
	}
}

func TestMistakesAreReportedWithTheirLineAndNothingRuns(t *testing.T) {
	for sls, mention := range map[string]string{
		"a:\n  test.nop:":                              "main.sls:2: ID 'a' in SLS 'main' contains a short declaration",
		"a:\n  test.nop:\n  - name x":                  "main.sls:3: Too many functions",
		"a:\n  test:\n  - name: x":                     "main.sls:2: No function declared",
		"a:\n  test.nop: []\n  test.fail: []":          "main.sls:3: ID 'a' in SLS 'main' contains multiple",
		"a:\n  test.nop:\n  - require: b":              "main.sls:3: The require statement",
		"a:\n  test.nop:\n  - watch:\n    - pkg.x: b":  "main.sls:4: Invalid requisite type",
		"a:\n  test.nop:\n  - watch_in:\n    - pkg: b": "main.sls:4: Cannot extend ID 'b'",
		"extend:\n  b: {test: [name: x]}":              "main.sls:2: Cannot extend ID 'b'",
		"\n80: test.nop":                               "main.sls:2: ID '80' in SLS 'main' is not formed as a string",
		"include:\n- ..up":                             "main.sls:2: Attempted relative include",
		"include:\n- frist":                            "did you mean 'first'?",
		"include:\n- dev: first":                       "no such environment",
		"\nfirst: test.nop":                            "main.sls:2: Detected conflicting IDs",
		"- a":                                          "does not render to a dictionary",
		"a: {test.nop: [require: [b]]}\nb: {test.nop: [onchanges: [a]]}": `test: a (main.sls:1) waits for\n      test: b (main.sls:2) waits for\n      test: a`,
	} {
		mark := filepath.Join(t.TempDir(), "mark")
		ran := apply(t, newHost(t, map[string]string{"first.sls": "first: {cmd.run: [name: touch " + mark + "]}", "main.sls": sls}), "first,main")
		ran.mustMention(t, mention)
		if _, err := os.Stat(mark); err == nil || ran.Retcode != 1 {
			t.Errorf("%q: code %d, and looking for a change gave %v", sls, ran.Retcode, err)
		}
	}
}

func TestAPillarThatFailsStopsTheRunBeforeItStarts(t *testing.T) {
	host := newHost(t, map[string]string{"main.sls": "a: test.nop"})
	host.Pillar = func(context.Context) (*value.Map, error) { return nil, errors.New("secrets.sls:3: broken") }
	ran := apply(t, host, "main")
	if ran.mustMention(t, "Pillar failed to render", "secrets.sls:3"); ran.Retcode != 5 {
		t.Errorf("code %d", ran.Retcode)
	}
}

func TestEachFunctionPicksItsStates(t *testing.T) {
	host := newHost(t, map[string]string{
		"top.sls": "base: {'*': [app]}", "other_top.sls": "base: {'*': [app.parts.b]}", "empty_top.sls": "base: {nobody: [app]}",
		"app/init.sls":    "include: [.parts.*]\nown: {test.succeed_with_changes: [require: [b]]}",
		"app/parts/a.sls": "a: test.nop", "app/parts/b.sls": "b: test.nop",
	})
	for command, want := range map[string]string{
		"state.apply":                                 "a b own+",
		"state.test":                                  "a b own?",
		"state.highstate exclude=app.parts.a":         "b own+",
		"state.sls app.parts.b,app.parts.a":           "b a",
		"state.sls_id own app":                        "b own+",
		"state.top other_top.sls":                     "b",
		"state.top empty_top.sls":                     "states!",
		"state.single test.fail_with_changes x":       "x!",
		"state.single test.nop name=x unless=nothing": "x",
		"state.show_states":                           "['app.parts.a', 'app.parts.b', 'app']",
	} {
		words := strings.Fields(command)
		if got := call(t.Context(), t, host, words[0], words[1:]...).brief(); got != want {
			t.Errorf("%s: got %s, want %s", command, got, want)
		}
	}
	call(t.Context(), t, host, "state.show_top").mustMention(t, "{'base': ['app']}")
	call(t.Context(), t, host, "state.show_sls", "app.parts.a").mustMention(t, "{'a': {'test': ['nop', {'order': 10000}], '__sls__': 'app.parts.a', '__env__': 'base'}}")
}

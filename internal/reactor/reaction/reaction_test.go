package reaction_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func configure(t *testing.T, files map[string]string) settings.Master {
	dir := t.TempDir()
	if err := mastertest.WriteFiles(dir, files); err != nil {
		t.Fatal(err)
	}
	return testenv.Must(settings.LoadMaster(dir))
}

// react describes the calls and problems of one file, for an event whose data.s is a text.
func react(t *testing.T, file, tag, text string) string {
	master := configure(t, map[string]string{"master": "reactor: [{'*': r.sls}]", "r.sls": file})
	data := value.NewMap()
	data.Set("s", value.String(text))
	plan := testenv.Must(reaction.ReadSettings(master)).Compile(t.Context(), executiontest.New(t, executiontest.Options{}), tag, data)
	var lines []string
	for _, call := range plan.Calls {
		args, kwargs := call.JobArguments()
		lines = append(lines, fmt.Sprint(call.ID, " ", call.TargetType, ":", call.Target, " ", value.Repr(args), " ", value.Repr(kwargs)))
	}
	for _, problem := range plan.Problems {
		lines = append(lines, strings.ReplaceAll(problem.Error(), master.Dir+"/", ""))
	}
	return strings.Join(lines, "\n")
}

func job(items ...string) string {
	return "a:\n  local.test.arg:\n    - " + strings.Join(items, "\n    - ") + "\n"
}

func TestOnlyTheAuthorMakesKeywordArguments(t *testing.T) {
	for _, c := range []struct{ arg, text, want string }{
		{"test=True", "", "[] {'test': True}"},
		{"{{ data.s }}", "runas=root", "['runas=root'] {}"},
		{"a{{ data.s }}", "=1", "['a=1'] {}"},
		{"n={{ data.s }}", "5", "[] {'n': 5}"},
		{"n={{ data.s }}", "{a: [1]}", "[] {'n': '{a: [1]}'}"},
		{"n=echo {{ data.s }}", "a: b\nc", `[] {'n': 'echo a: b\nc'}`},
		{`'pillar={"k": "{{ data.s }}"}'`, `", "x": "`, `[] {'pillar': {'k': '", "x": "'}}`},
		{"pillar={{ data | json }}", "a: b", "[] {'pillar': {'s': 'a: b'}}"},
		{"{{ data.s }}", "{{ 1 + 1 }}", "['{{ 1 + 1 }}'] {}"},
	} {
		if got := react(t, job("tgt: m", "arg:\n      - "+c.arg), "t", c.text); got != "a glob:m "+c.want {
			t.Errorf("%s with %q: got %s, want %s", c.arg, c.text, got, c.want)
		}
	}
	if got := react(t, job("tgt: m", "arg: {{ [data.s] | json }}"), "t", "runas=root"); got != "a glob:m ['runas=root'] {}" {
		t.Errorf("from a list: got %s", got)
	}
}

func TestAnEventCannotWidenATarget(t *testing.T) {
	const refused = "r.sls:3: a was not run"
	for _, c := range []struct{ file, tag, text, want string }{
		{job("tgt: {{ data.s }}"), "t", "*", refused},
		{job("tgt: {{ data.s | replace('x', 'y') }}"), "t", "web[1-9]", refused},
		{job("tgt: {{ data.s }}", "tgt_type: list"), "t", "a,b", refused},
		{job("tgt: {{ [data.s] }}"), "t", "a,b", refused},
		{job("tgt: web* and {{ data.s }}", "tgt_type: compound"), "t", "x or db1", refused},
		{job("tgt: web* and {{ data.s }}", "tgt_type: compound"), "t", "G@os:Debian", refused},
		{job("tgt: {{ data.s }}", "tgt_type: pcre"), "t", "a|b", refused},
		{"a:\n  wheel.key.delete:\n    - match: {{ data.s }}", "t", "*", refused},
		{"a:\n  runner.cloud.destroy:\n    - instances: {{ data.s }}", "t", "a,b", refused},
		{job("tgt: {{ data.s }}*"), "t", "user@host:1", "a glob:user@host:1* "},
		{job("tgt: {{ data.s }}"), "t", "007", "a glob:007 "},
		{job("tgt: {{ [data.s, 'b'] | join(',') }}", "tgt_type: list"), "t", "a", "a list:a,b "},
		{job("tgt: {{ data.s }}", "trust_target: True"), "t", "web*", "a glob:web* "},
		{job("tgt: {{ data.s }}"), "salt/netapi/hook/x", "web*", "a glob:web* "},
	} {
		if got := react(t, c.file, c.tag, c.text); !strings.HasPrefix(got, c.want) {
			t.Errorf("%q with %q: got %s, want %s", c.file, c.text, got, c.want)
		}
	}
}

func TestMistakesInAFileHaveTheirLine(t *testing.T) {
	for file, want := range map[string]string{
		job("tgt: m", "tgt_typ: grain"):             `r.sls:4: unknown setting "tgt_typ"; did you mean "tgt_type"?`,
		job("tgt: m", "{{ data.s }}: other"):        "r.sls:4: tgt is given twice",
		job("tgt: m", "args: [x]"):                  "r.sls:4: each item under args must be",
		job("tgt: m", "ret: smtp"):                  "r.sls:4: returners are not supported",
		job("tgt: {{ data.nothing }}"):              "r.sls:3: ",
		job("tgt:"):                                 "r.sls:3: local.test.arg has no target",
		"a:\n  state.apply:\n    - tgt: m":          "r.sls:2: state.apply is no reaction",
		"a:\n  local.test.ping:\n    tgt: m":        "r.sls:2: local.test.ping takes a list",
		"{% if true %}\na: [\n{% endif %}\nb: ]]\n": "r.sls:",
		"- a":     "r.sls:1: a reactor file must give IDs",
		"#!py\na": `r.sls:1: the renderer "py" is not supported`,
	} {
		if got := react(t, file, "t", "tgt"); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
}

func TestCallsComeInSaltsOrder(t *testing.T) {
	var file, got string
	for id, order := range map[string]string{"a": "last", "b": "-1", "c": "", "d": "", "e": "200", "f": "3", "g": "first"} {
		file += fmt.Sprintf("%s: {local.test.ping: [tgt: m, {order: %s}]}\n", id, order)
	}
	for line := range strings.Lines(react(t, file, "t", "")) {
		got += line[:1]
	}
	if got != "gfecdba" {
		t.Errorf("got %s", got)
	}
}

func TestEveryWayOfSavingAFileGivesTheSameCalls(t *testing.T) {
	file := "{% if data.s %}\n" + job("tgt: {{ data.s }}", "arg:\n      - |\n        a\n        {{ data.s }}") + "{% endif %}\n"
	want := `a glob:m ['a\nm\n'] {}`
	for form, save := range plaintexttest.Forms() {
		if got := react(t, save(file), "t", "m"); got != want {
			t.Errorf("%s: got %s", form, got)
		}
	}
}

func TestBadSettingsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nreactor: {a: b.sls}":                 "master:2: reactor must be a list",
		"reactor:\n- a.sls":                     "master:2: a reactor rule is one tag",
		"reactor:\n- a: x.sls\n  b: y.sls":      "master:2: a reactor rule is one tag",
		"reactor:\n- a:\n  - x.sls\n  - b: y":   "master:4: the rule for a must list paths",
		"reactor: absent.yaml":                  "master:1: reactor: ",
		"reactor: rules.yaml":                   "rules.yaml:2: a reactor rule",
		"reactor: []\nreactor_max_depth: 0":     "master:2: reactor_max_depth",
		"reactor: []\nreactor_rate_limit: many": "master:2: reactor_rate_limit",
	} {
		_, err := reaction.ReadSettings(configure(t, map[string]string{"master": text, "rules.yaml": "- a: x.sls\n- 3"}))
		testenv.WantText(t, fmt.Sprint(err), want)
	}
}

func TestCheckFindsMistakesAndRunsNothing(t *testing.T) {
	master := configure(t, map[string]string{
		"master":        "file_roots: {base: [salt]}\nreactor:\n- good: [salt://good.sls]\n- bad:\n  - bad/*.sls\n  - absent.sls\n",
		"salt/good.sls": "{{ raise('run') }}\n" + job("tgt: m"),
		"bad/a.sls":     "a:\n{% if %}\n",
		"bad/b.sls":     "a:\n  b: c: d\n",
		"bad/c.sls":     "{% if x %}\na:\n  runner.no.such:\n{% endif %}",
	})
	checked := testenv.Must(reaction.Check(t.Context(), master, func(client reaction.Client, function string) error {
		if client == reaction.Runner {
			return errors.New("there is no " + function)
		}
		return nil
	}))
	if good := checked[0]; len(good.Problems) > 0 || len(good.Found) != 1 || len(checked[1].Problems) != 4 {
		t.Errorf("got %v", checked)
	}
	testenv.WantText(t, fmt.Sprint(checked[1].Problems), "a.sls:2: ", "b.sls:2: ", "c.sls:3: there is no no.such", "master:6: there is no reactor file absent.sls")
}

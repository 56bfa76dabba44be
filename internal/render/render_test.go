package render_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules/defaults"
	"github.com/natron-fleet/natron/internal/modules/grains"
	"github.com/natron-fleet/natron/internal/modules/pillar"
	"github.com/natron-fleet/natron/internal/modules/slsutil"
	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func newHost(t *testing.T, files map[string]string) *execution.Host {
	return executiontest.New(t, executiontest.Options{
		Files: files, Grains: "{os: Debian}", Pillar: "{db: {password: 'hunter2: [x'}}",
		Modules: []func() execution.Module{grains.Module, pillar.Module, defaults.Module, slsutil.Module},
	})
}

func TestTemplatesSeeSaltsVariables(t *testing.T) {
	host := newHost(t, map[string]string{"a/near.jinja": "{% set who = grains.os %}"})
	for text, want := range map[string]string{
		"{{ salt['grains.get']('os') }} {{ salt.grains.get('os') }} {{ salt['grains' ~ '.get']('x', 1) }}": "Debian Debian 1",
		"{{ 'grains.get' in salt }} {{ 'mine.get' in salt }} {{ salt.get('mine.get') }}":                   "True False None",
		"{{ [sls, slspath, slsdotpath, sls_path, slscolonpath, tpldir, tplfile, saltenv] | join(' ') }}":   "a.b a/b a.b a_b a:b a/b a/b/init.sls base",
		"{% from '../near.jinja' import who with context %}{{ who }} {{ opts.id }} {{ opts.test }}":        "Debian minion False",
		"{% set d = {'a': {'b': 1}} %}{% do salt['defaults.merge'](d, {'a': {'c': d}}) %}{{ d }}":          "{'a': {'b': 1, 'c': {'a': {'b': 1}}}}",
		"{{ salt['pillar.get']('no', None) }} {{ salt['grains.get']('os', nothing.like) if false }}":       "None ",
		"{{ salt['grains.get']('os', undefined_default) }}":                                                "Debian",
	} {
		if got, err := render.Template(t.Context(), host, "a/b/init.sls", text, nil); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestPipelines(t *testing.T) {
	for text, want := range map[string]string{
		"a: {{ 1 + 1 }}":                              "{'a': 2}",
		"\ufeff#!yaml\r\na: '{{ 1 }}'\r\n":            "{'a': '{{ 1 }}'}",
		"#!jinja | yaml\na: {{ grains.os }}":          "{'a': 'Debian'}",
		"#!json\n{\"a\": [1]}":                        "{'a': [1]}",
		"#!jinja|json\n{\"a\": {{ 2 * 2 }}}":          "{'a': 4}",
		"{% if false %}a: 1{% endif %}":               "None",
		"#!py\ndef run(): pass":                       `x.sls:1: the renderer "py" is not supported`,
		"#!jinja|yaml|gpg\na: 1":                      `x.sls:1: the renderer "gpg" is not supported`,
		"#!yaml|jinja\na: 1":                          "must come last",
		"{{ salt['mine.get']('*', 'x') }}":            "x.sls:1: 'mine.get' is not available",
		"{{ salt.slsutil.renderer('salt://x.sls') }}": "limit of 16 levels",
	} {
		got, err := render.SLS(t.Context(), newHost(t, map[string]string{"x.sls": text}), "base", "x.sls", nil)
		if err != nil {
			testenv.WantText(t, err.Error(), want)
		} else if value.Repr(got) != want {
			t.Errorf("%q: got %s, want %s", text, value.Repr(got), want)
		}
	}
}

func TestOptionsSetUpJinjaAndTheRenderer(t *testing.T) {
	host := newHost(t, map[string]string{"x.sls": "a: |\n  {% if true %}\n  b\n  {% endif %}\n"})
	host.Options = executiontest.Map(t, "jinja_sls_env: {trim_blocks: True, lstrip_blocks: True}")
	if got, err := render.SLS(t.Context(), host, "base", "x.sls", nil); err != nil || value.Repr(got) != `{'a': 'b\n'}` {
		t.Errorf("got %v, %v", got, err)
	}
	host.Options = executiontest.Map(t, "renderer: jinja|yaml|gpg")
	_, err := render.SLS(t.Context(), host, "base", "x.sls", nil)
	testenv.WantText(t, fmt.Sprint(err), "test.yaml:1", "gpg", "x.sls")
}

func TestPositionsAreThoseOfTheSource(t *testing.T) {
	const loop = "{% for i in range(9) %}\nk{{ i }}: 1\n{% endfor %}\n"
	host := newHost(t, map[string]string{
		"good.sls": loop + "last: 1\n{% include 'part.sls' %}\n", "part.sls": "\nincluded: 1",
		"bad.sls": loop + "secret: {{ pillar.db.password }}\n",
	})
	for range 2 { // the second comes from the cache
		data := testenv.Must(render.SLS(t.Context(), host, "base", "good.sls", nil)).(*value.Map)
		if got := fmt.Sprint(data.Pos("k8"), data.Pos("last"), data.Pos("included")); got != "good.sls:2 good.sls:4 part.sls:2" {
			t.Errorf("got %s", got)
		}
		data.Delete("last")
	}
	_, err := render.SLS(t.Context(), host, "base", "bad.sls", nil)
	testenv.WantText(t, fmt.Sprint(err), "bad.sls:4: invalid YAML", "secret: {{ pillar.db.password }}")
	if strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the error shows a pillar value: %v", err)
	}
}

func TestOnlyAMissingSLSIsNotExist(t *testing.T) {
	host := newHost(t, map[string]string{"x.sls": "{% import 'gone.jinja' as gone %}"})
	for path, want := range map[string]bool{"gone.sls": true, "x.sls": false} {
		if _, err := render.SLS(t.Context(), host, "base", path, nil); err == nil || errors.Is(err, fs.ErrNotExist) != want {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestPillarIsLoadedOnlyIfReadAndItsFailureFailsTheRender(t *testing.T) {
	host := newHost(t, nil)
	host.Pillar = func(context.Context) (*value.Map, error) { return nil, errors.New("no pillar") }
	for text, fails := range map[string]bool{"{{ grains.os }}": false, "{{ pillar.get('a', 1) }}": true, "{{ salt.pillar.get('a', 1) }}": true} {
		if _, err := render.Template(t.Context(), host, "x", text, nil); (err != nil) != fails {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAChangedFileIsRenderedAfresh(t *testing.T) {
	table := execution.NewTable()
	for n := range 3 {
		host := newHost(t, map[string]string{"x.sls": fmt.Sprint("a: ", n)})
		host.Table = table
		if got := value.Repr(testenv.Must(render.SLS(t.Context(), host, "base", "x.sls", nil))); got != fmt.Sprintf("{'a': %d}", n) {
			t.Errorf("version %d: got %s", n, got)
		}
	}
}

func TestStandaloneNeedsNoHost(t *testing.T) {
	vars := executiontest.Map(t, "{name: web, grains: {os: Alpine}}")
	got, err := render.Standalone(t.Context(), "map", "{{ name }} {{ salt['grains.get']('os') }} {{ pillar }}", vars, execution.NewTable(grains.Module))
	if err != nil || got != "web Alpine {}" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = render.Standalone(t.Context(), "/etc/salt/map", "\n{% include 'other' %}", nil, nil)
	testenv.WantText(t, fmt.Sprint(err), "/etc/salt/map:2", "no template")
}

func TestFindSLS(t *testing.T) {
	host := newHost(t, map[string]string{"a.sls": "", "a/init.sls": "", "a/b.sls": "", "a/c/init.sls": "", "a/d.e.sls": "", "a/f.txt": ""})
	for name, want := range map[string]string{
		"a": "[{a a.sls}]", "a/c": "[{a.c a/c/init.sls}]", "a.*": "[{a.b a/b.sls} {a.c a/c/init.sls}]", "[a]": "[{a a.sls}]", "..a": "[]", "z.*": "[]", "a.f": "[]",
	} {
		if got, err := render.FindSLS(t.Context(), host.Files, "base", name); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestEveryWayOfSavingATreeRendersAlike(t *testing.T) {
	for form, save := range plaintexttest.Forms() {
		host := newHost(t, map[string]string{
			"é.sls":     save("#!jinja|yaml\n{% from 'map.jinja' import all %}\na: {{ all | json }}\nb: |\n  {{ grains.os }}\n"),
			"map.jinja": save("{% import_yaml 'y' as y %}\n{% import_json 'j' as j %}\n{% set all = [y, j, 'ü'] %}\n"),
			"y":         save("- Zoë\n- 2\n"), "j": save("[\n\"Köln\"]\n"),
		})
		if got, err := render.SLS(t.Context(), host, "base", "é.sls", nil); err != nil || value.Repr(got) != `{'a': [['Zoë', 2], ['Köln'], 'ü'], 'b': 'Debian\n'}` {
			t.Errorf("%s: got %s, %v", form, value.Repr(got), err)
		}
		if got, err := render.Template(t.Context(), host, "conf", save("é\n{{ 1 + 1 }}\n"), nil); err != nil || got != "é\n2\n" {
			t.Errorf("%s: the template gave %q, %v", form, got, err)
		}
		host = newHost(t, map[string]string{"bad.sls": save("a: 1\n\tb: 2\nsecret: hunter2\n")})
		if _, err := render.SLS(t.Context(), host, "base", "bad.sls", nil); !strings.HasPrefix(fmt.Sprint(err), "bad.sls:2: ") || !strings.HasSuffix(err.Error(), "\n    b: 2") {
			t.Errorf("%s: got %q", form, err)
		}
	}
}

func TestLookalikesThatATemplatePrintsAreData(t *testing.T) {
	host := newHost(t, map[string]string{"x.sls": "{% set motd = '“Hello”' %}\nmotd: {{ motd }}\n"})
	if data, err := render.SLS(t.Context(), host, "base", "x.sls", nil); err != nil || value.Repr(data) != "{'motd': '“Hello”'}" {
		t.Errorf("got %v, %v", data, err)
	}
}

func TestAPrintedLookalikeExcusesNoTypedOne(t *testing.T) {
	const printed = "{% set motd = '“Hello”' %}\nmotd: {{ motd }}\n"
	_, err := render.SLS(t.Context(), newHost(t, map[string]string{"x.sls": printed + "mode: “0644”\n"}), "base", "x.sls", nil)
	testenv.WantText(t, fmt.Sprint(err), "x.sls:3:", "curly quotes")

	// The second file comes to the very text that the first has left in the cache's hands.
	first, second := newHost(t, map[string]string{"x.sls": printed}), newHost(t, map[string]string{"x.sls": "{# note #}\nmotd: “Hello”\n"})
	second.Table = first.Table
	testenv.Must(render.SLS(t.Context(), first, "base", "x.sls", nil))
	_, err = render.SLS(t.Context(), second, "base", "x.sls", nil)
	testenv.WantText(t, fmt.Sprint(err), "x.sls:2:", "curly quotes")
}

func TestLatin1AndLookalikesAreRefusedAtTheirLine(t *testing.T) {
	imports := map[string]string{"l.jinja": "\n{% set a = 'caf\xe9' %}", "l.json": "[\n\"caf\xe9\"]", "q.yaml": "a: 1\nb: “x”"}
	for text, want := range map[string][]string{
		"a: {{ 1 }}\nb: caf\xe9":                      {"x.sls:2:", "UTF-8"},
		"#!json\n[\n\"caf\xe9\"]":                     {"x.sls:3:", "UTF-8"},
		"{% from 'l.jinja' import a %}{{ a | json }}": {"l.jinja:2:", "UTF-8"},
		"\n{{ pillar.caf\xe9 }}":                      {"x.sls:2:", "UTF-8"},
		"{% import_json 'l.json' as a %}":             {"line 2 of l.json", "UTF-8"},
		"{% import_yaml 'q.yaml' as a %}":             {"line 2 of q.yaml", "curly quotes"},
		"{# note #}\na: {{ 1 }}\u00a0":                {"x.sls:2:", "no-break space"},
		"{# note #}\na:\n  - match:\u00a0grain":       {"x.sls:3:", "no-break space"},
	} {
		imports["x.sls"] = text
		_, err := render.SLS(t.Context(), newHost(t, imports), "base", "x.sls", nil)
		// A message that is not UTF-8 could not cross the bus.
		if testenv.WantText(t, fmt.Sprint(err), want...); !utf8.ValidString(fmt.Sprint(err)) {
			t.Errorf("the error %q is not UTF-8", err)
		}
	}
}

func TestAChangeToImportedDataStaysInItsRender(t *testing.T) {
	host := newHost(t, map[string]string{
		"x.sls": "{% import_yaml 'd.yaml' as d %}{% do d.list.append(n) %}{{ d }}", "d.yaml": "list: [0]",
	})
	for n := range 3 {
		got, err := render.SLS(t.Context(), host, "base", "x.sls", executiontest.Map(t, fmt.Sprint("n: ", n)))
		if want := fmt.Sprintf("{'list': [0, %d]}", n); err != nil || value.Repr(got) != want {
			t.Errorf("got %s, %v; want %s", value.Repr(got), err, want)
		}
	}
}

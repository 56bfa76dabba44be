package render_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

func eventVars(text string) *value.Map {
	data, keyed, vars := value.NewMap(), value.NewMap(), value.NewMap()
	keyed.Set(text, value.String(text))
	data.Set("s", value.String(text))
	data.Set("list", value.Strings([]string{text, text}))
	data.Set("keyed", keyed)
	vars.Set("data", data)
	return vars
}

// shapes print data.s in every way. Each comes with what it must give, where S stands for the string.
func shapes() map[string]string {
	return map[string]string{
		"v: {{ data.s }}":                                                                            "S",
		"v: '{{ data.s }}'":                                                                          "S",
		`v: "a {{ data.s }}"`:                                                                        "a S",
		"v: a {{ data.s }} b # {{ data.s }}":                                                         "a S b",
		"v: |-\n  a\n  {{ data.s }}\n  b":                                                            `"a\nS\nb"`,
		"v: >-\n  a\n  {{ data.s | indent(2) }}":                                                     "a S",
		"v: [{{ data.s }}, {k: {{ data['s'] }}}]":                                                    "[S, {k: S}]",
		"v:\n  {{ data.s }}: 1":                                                                      "{S: 1}",
		"v: {{ 'a' ~ data.s + 'b' }}":                                                                "aSb",
		"v: {{ '%s!' % data.s }}":                                                                    "S!",
		"v: {{ '{}!'.format(data.s) }}":                                                              "S!",
		"v: {{ data.s | base64_encode | base64_decode }}":                                            "S",
		"v: {{ data.s | safe | string | default('x') }}":                                             "S",
		"v: {{ data.list }}":                                                                         "[S, S]",
		"v: [{{ data.list | join(', ') }}, {{ ', '.join(data.list) }}]":                              "[S, S, S, S]",
		"v: [{% for s in data.list %}{{ s }}{{ ', ' if loop.first }}{% endfor %}]":                   "[S, S]",
		"v: {{ data.keyed }}":                                                                        "{S: S}",
		"v: [{{ data.keyed | json }}, {{ data.keyed | tojson }}]":                                    "[{S: S}, {S: S}]",
		"v: {{ data.keyed | yaml }}":                                                                 "{S: S}",
		"v:\n  k: 1\n  {{ data.keyed | yaml(False) | indent(2) }}":                                   "{k: 1, S: S}",
		"v:\n  - 1\n  {{ data.keyed | dict_to_sls_yaml_params | indent(2) }}":                        "[1, {S: S}]",
		"v: [{{ data.s | yaml_encode }}, {{ data.s | yaml_dquote }}]":                                "[S, S]",
		"v:{% for k, s in data.keyed.items() %}\n  {{ k }}: {{ s }}{% endfor %}":                     "{S: S}",
		"{% macro m(s) %}k: {{ s }}\nl: '{{ s }}'{% endmacro %}v:\n  {{ m(data.s) | indent(2) }}":    "{k: S, l: S}",
		"{% macro m() %}[{{ caller() }}]{% endmacro %}v: {% call m() %}{{ data.s }}, 1{% endcall %}": "[S, 1]",
		"{% set b %} [{{ data.s }}] {% endset %}v: [{{ b | trim }}, {{ b.strip() }}]":                "[[S], [S]]",
		"{% set b %}{{ data.s }}{% endset %}v: {{ b == data.s }}":                                    "true",
		"v: {% filter base64_decode %}{{ data.s | base64_encode }}{% endfilter %}":                   "S",
		"{% load_yaml as l %}k: {{ data.s }}{% endload %}v: {{ l | json }}":                          "{k: S}",
		"v:\n{% include 'part.sls' %}":                                                               "{k: S}",
		"#!jinja|jinja|yaml\nv: {{ data.s }}":                                                        "S",
	}
}

func filled(v value.Value, text string) value.Value {
	switch v := v.(type) {
	case value.String:
		return value.String(strings.ReplaceAll(string(v), "S", text))
	case *value.List:
		for i, item := range v.Items {
			v.Items[i] = filled(item, text)
		}
	case *value.Map:
		mapping := value.NewMap()
		for e := range v.All() {
			mapping.SetEntry(value.Entry{Key: filled(e.Key, text), Value: filled(e.Value, text)})
		}
		return mapping
	}
	return v
}

func guarded(t *testing.T, host *execution.Host, template, text string) (value.Value, error) {
	vars := eventVars(text)
	return render.Data(render.Guarded(t.Context(), vars), host, "r.sls", template, "", vars)
}

func TestNoUntrustedStringChangesTheStructure(t *testing.T) {
	host := newHost(t, map[string]string{"part.sls": "  k: {{ data.s }}"})
	syntax := rapid.SampledFrom([]string{
		"\n", "\r", "\t", " ", "  ", ": ", ":", "- ", "? ", "#", " #", "'", `"`, `\`, ",", "[", "]", "{", "}", "&a", "*a", "!!int ", "|", ">", "%", "@",
		"---", "...", "<<", "{{ 1 }}", "{% raw %}", "\ue0000\ue001", "\ue000", "\u2028", "\u0085", "\ufeff", "\x00", "after", "x", "é", "=",
	})
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(syntax, 1, 8).Draw(r, "text"), "")
		for template, shape := range shapes() {
			want, _ := value.ParseYAML("", []byte("v: "+shape+"\nafter: 1"))
			got, err := guarded(t, host, template+"\nafter: 1\n", text)
			if want = filled(want, text); err != nil || value.Repr(got) != value.Repr(want) {
				r.Fatalf("%q with %q: got %s, %v; want %s", template, text, value.Repr(got), err, value.Repr(want))
			}
		}
	})
}

func TestGuardedValuesKeepSaltsTypes(t *testing.T) {
	host := newHost(t, nil)
	for _, c := range []struct{ template, text, want string }{
		{"[{{ data.s }}, '{{ data.s }}', {{ data.s | json }}]", "1001", "[1001, '1001', '1001']"},
		{"[{{ data.s }}, {{ data.s }}.10, {{ data.s | length }}]", "-1", "[-1, -1.1, 2]"},
		{"[{{ data.s }}, {{ data.s | yaml }}]", "yes", "[True, 'yes']"},
		{"[{{ data.s }}, '{{ data.s }}', {{ data.s | json }}]", "", "[None, '', '']"},
		{"- '{{ data.list | json }}'\n- echo {{ data.s | json }}\n- |-\n  {{ data.s | json }}", `'`, `['["\'", "\'"]', 'echo "\'"', '"\'"']`},
		{"- |-\n  {{ data.keyed | yaml(False) }}", "a: b", `['"a: b": "a: b"']`},
		{"{% set own = 'k: 1' %}- {{ own }}\n- {{ data.s }}", "k: 1", "[{'k': 1}, 'k: 1']"},
		{"{{ data.s | load_json | json }}", `{"k": [1]}`, "{'k': [1]}"},
		{"#!jinja|json\n{\"k\": {{ data.s | json }}, \"l\": \"{{ data.s }}\"}", `"`, `{'k': '"', 'l': '"'}`},
	} {
		if got, err := guarded(t, host, c.template, c.text); err != nil || value.Repr(got) != c.want {
			t.Errorf("%q with %q: got %s, %v; want %s", c.template, c.text, value.Repr(got), err, c.want)
		}
	}
}

func TestAGuardedRenderStaysWithinItsMemory(t *testing.T) {
	_, err := guarded(t, newHost(t, nil), "{% for i in range(1000) %}- {{ data.s }}\n{% endfor %}", strings.Repeat(": ", 1<<19))
	if err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}

package jinja_test

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

func TestAnErrorShowsItsLineAndHowItWasReached(t *testing.T) {
	env := files{
		"lib":  "{% macro port(site) %}\n  {{ site.prot }}\n{% endmacro %}",
		"part": "{% from 'lib' import port %}\n\n{{ port({'port': 1}) }}",
	}.environment()
	err := wantFailure(t, env, "a:\n  {% include 'part' %}", nil, jinja.Undefined)
	want := `lib:2: a mapping has no key or method "prot"; did you mean "port"?
    {{ site.prot }}
  called from part:3: {{ port({'port': 1}) }}
  included from app/init.sls:2: {% include 'part' %}`
	if err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	env := files{"bad": "\n\n{{ ( }}", "bad.yaml": "a: 1\nb: [", "map": "{% set nginx = 1 %}"}.environment()
	vars := variables("grains", value.NewMap())
	for _, c := range []struct {
		template string
		kind     jinja.Kind
		want     string
	}{
		{"{{ 1|jion }}", jinja.Undefined, `:1: there is no filter "jion"; did you mean "join"?`},
		{"{{ 1 is defind }}", jinja.Undefined, `there is no test "defind"; did you mean "defined"?`},
		{"{{ 'a'.startwith('b') }}", jinja.Undefined, `"startwith"; did you mean "startswith"?`},
		{"{{ grains.iteritems() }}", jinja.Undefined, `use "items"`},
		{"{{ [1,\n  grians] | join }}", jinja.Undefined, `the variable "grians" is not defined; did you mean "grains"?`},
		{"{{ 'a'|which }}", jinja.Undefined, `"which" needs the host`},
		{"{% from 'map' import ngnix %}\n{{ ngnix }}", jinja.Undefined, `:2: map does not set "ngnix" at its top level; did you mean "nginx"?`},
		{"{% set a = {\n  'b': 1 + 'c',\n  'd': 2} %}", jinja.Invalid, ":2: cannot apply + to a whole number and text; use ~"},
		{"{{ 'a'|indent(widht=2) }}", jinja.Invalid, `did you mean "width"?`},
		{"{% import_yaml 'bad.yaml' as b %}", jinja.Invalid, ":1: line 2 of bad.yaml, as rendered: invalid YAML"},
		{"\n{% for a in b %}\n", jinja.Syntax, ":2: this `for` is never closed; add `endfor`"},
		{"{% if a %}\n{% endfor %}", jinja.Syntax, ":2: unexpected tag `endfor`; the `if` on line 1 still needs its `endif`"},
		{"{% inlcude 'a' %}", jinja.Syntax, "did you mean `include`?"},
		{"{% if {{ a }} %}", jinja.Syntax, "cannot stand inside a tag"},
		{"{% import 'bad' as b %}", jinja.Syntax, "bad:3: unexpected `}`; expected `)`\n    {{ ( }}\n  imported from app/init.sls:1"},
		{"{% import 'absent' as b %}", jinja.NotFound, `:1: there is no template "absent"`},
		{"{{ raise('set a port') }}", jinja.Raised, ":1: set a port"},
	} {
		if err := wantFailure(t, env, c.template, vars, c.kind); !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\n got %v\nwant %s", c.template, err, c.want)
		}
	}
}

func TestErrorsDoNotQuoteValues(t *testing.T) {
	vars := variables("secret", value.String("hunter2: ["))
	for _, expression := range []string{
		"secret + 1", "secret.absent", "secret|load_yaml", "'%d' % secret", "[1].index(secret)", "secret|dictsort",
		"secret|base64_decode", "'a'|regex_search(secret)", "secret|strftime", "'{:d}'.format(secret)", "range(secret)",
	} {
		_, err := (&jinja.Environment{}).Render(t.Context(), "main", "{{ "+expression+" }}", vars)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

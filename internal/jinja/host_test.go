package jinja_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

func echo(_ context.Context, args []value.Value, kwargs *value.Map) (value.Value, error) {
	return value.String(value.Repr(value.NewList(args...)) + value.Repr(kwargs)), nil
}

// modules offers test.echo in the way that Salt's `salt` variable does.
type modules struct{ prefix string }

func (modules) TypeName() string { return "the modules" }

func (m modules) Member(name string) (value.Value, error) {
	switch m.prefix + name {
	case "test":
		return modules{"test."}, nil
	case "test.echo":
		return jinja.Func(echo), nil
	}
	return nil, fmt.Errorf("there is no function %s%s", m.prefix, name)
}

func TestObjectsAnswerInEverySpelling(t *testing.T) {
	env, vars := &jinja.Environment{}, variables("salt", modules{})
	wantOutput(t, env, `{{ salt['test.echo'](1) }} {{ salt.test.echo(k=2) }} {{ salt.get('test.echo')() }}`, vars, "[1]{} []{'k': 2} []{}")
	wantOutput(t, env, `{{ 'test.echo' in salt }} {{ 'a.b' in salt }} {{ salt['a.b'] is defined }} {{ salt.get('a.b', 0) }}`, vars, "True False False 0")
	if err := wantFailure(t, env, `{{ salt.test.ping() }}`, vars, jinja.Undefined); err.Message != "there is no function test.ping" {
		t.Errorf("the object's own reason was lost: %v", err)
	}
}

func TestCallbacksGetPlainValues(t *testing.T) {
	env, vars := &jinja.Environment{}, variables("echo", jinja.Func(echo))
	wantOutput(t, env, `{{ echo((1, 2), [range(2)], k={'a': {'b': 1}.keys(), 'c': '<'|e}) }}`, vars, "[[1, 2], [[0, 1]]]{'k': {'a': ['b'], 'c': '&lt;'}}")
	_ = wantFailure(t, env, `{{ echo(1, [missing]) }}`, vars, jinja.Undefined)
	_ = wantFailure(t, env, `{{ echo(namespace()) }}`, vars, jinja.Invalid)
	_ = wantFailure(t, env, `{{ echo({(1, 2): 3}) }}`, vars, jinja.Invalid)
}

func TestLookupFunctionsPassUndefinedValuesThrough(t *testing.T) {
	choose := jinja.LookupFunc(func(_ context.Context, args []value.Value, _ *value.Map) (value.Value, error) {
		chosen, _ := args[0].(*value.Map).Lookup(args[1])
		return chosen, nil
	})
	env, vars := &jinja.Environment{}, variables("choose", choose)
	wantOutput(t, env, `{% set t = {'a': 1, 'b': missing} %}{{ choose(t, 'a') }} {{ choose(t, 'b') is defined }} {{ choose(t, 'c') }}`, vars, "1 False None")
	_ = wantFailure(t, env, `{{ choose(missing, 'a') }}`, vars, jinja.Undefined)
}

func TestCallbacksCanChangeTheirArgumentsButKeepTheirResults(t *testing.T) {
	kept := value.NewList()
	merge := jinja.Func(func(_ context.Context, args []value.Value, _ *value.Map) (value.Value, error) {
		args[0].(*value.Map).Set("merged", value.Bool(true))
		return kept, nil
	})
	wantOutput(t, &jinja.Environment{}, `{% set d = {'t': (1,)} %}{% do merge(d).append(1) %}{{ d.merged }}`, variables("merge", merge), "True")
	if len(kept.Items) > 0 {
		t.Error("the template changed a list that the callback kept")
	}
}

func TestCallbackErrorsKeepTheirCause(t *testing.T) {
	cause := errors.New("the disk is full")
	vars := variables("save", jinja.Func(func(context.Context, []value.Value, *value.Map) (value.Value, error) { return nil, cause }))
	err := wantFailure(t, &jinja.Environment{}, "\n{{ save() }}", vars, jinja.CallbackFailed)
	if !errors.Is(err, cause) || !strings.HasPrefix(err.Error(), "app/init.sls:2: save: the disk is full") {
		t.Errorf("got %v", err)
	}
	unreadable := &jinja.Environment{Loader: func(context.Context, string) (string, error) { return "", cause }}
	if err := wantFailure(t, unreadable, "{% include 'a' ignore missing %}", nil, jinja.CallbackFailed); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestLazyVariablesAreComputedOnceAndOnlyIfRead(t *testing.T) {
	calls := 0
	vars := variables("pillar", jinja.Lazy(func(context.Context) (value.Value, error) { calls++; return parseYAML(t, "a: 1"), nil }))
	env := files{"map": "{% set a = pillar.a %}"}.environment()
	wantOutput(t, env, "{{ 1 }}", vars, "1")
	wantOutput(t, env, "{% from 'map' import a %}{{ a }}{{ pillar.a }}", vars, "11")
	if calls != 1 {
		t.Errorf("computed %d times", calls)
	}
}

func TestConcurrentRendersLeaveSharedVariablesAlone(t *testing.T) {
	env, vars := caseEnvironment(t)
	before, cases := value.Repr(vars), recordedCases(t)
	var renders sync.WaitGroup
	for range 4 {
		renders.Go(func() {
			for _, c := range cases {
				if output, _ := env.Render(t.Context(), "app/init.sls", c.template, vars); output != c.output {
					t.Errorf("%s: got %q", c.place, output)
				}
			}
		})
	}
	if renders.Wait(); value.Repr(vars) != before {
		t.Errorf("the variables became %s", value.Repr(vars))
	}
}

func TestTheCacheFollowsTextAndOptions(t *testing.T) {
	tree := files{"part": "{% if 1 %}\nold{% endif %}"}
	env := tree.environment()
	env.Cache = &jinja.Cache{}
	wantOutput(t, env, "{% include 'part' %}", nil, "\nold")
	env.Options.TrimBlocks = true
	wantOutput(t, env, "{% include 'part' %}", nil, "old")
	tree["part"] = "new"
	wantOutput(t, env, "{% include 'part' %}", nil, "new")
}

func TestOutputLinesPointToTheirSource(t *testing.T) {
	env := files{"part": "{# note #}\nc\nd"}.environment()
	template := "{% for i in [1, 2] -%}\n\n  a{{ i }}\n{% endfor %}  {% include 'part' %}\n{{ 'e\\nf' }}\n{% set x = 1 -%}\ng\n"
	output, lines, err := env.RenderLines(t.Context(), "main", template, nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, line := range strings.Split(output, "\n") {
		if line = strings.TrimSpace(line); line != "" {
			got = append(got, line+"@"+lines.Source(i+1).String())
		}
	}
	if want := "a1@main:3 a2@main:3 c@part:2 d@part:3 e@main:5 f@main:5 g@main:7"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestTheLoaderIsNeverAskedForWhatIsOutsideTheTree(t *testing.T) {
	var asked []string
	env := &jinja.Environment{Loader: func(_ context.Context, name string) (string, error) {
		asked = append(asked, name)
		return "", fs.ErrNotExist
	}}
	err := wantFailure(t, env, "{% include ['../../a', 'b/../../c', '/d', '', '..', './e//f', 'd'] %}", nil, jinja.NotFound)
	if want := []string{"d", "app/e/f"}; !slices.Equal(asked, want) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("asked for %q, want %q; %v", asked, want, err)
	}
}

func TestRelativeNamesFallBackOnTheTemplatesOwnFolder(t *testing.T) {
	env := files{"other/a": "a", "app/b": "b", "other/c": "other c", "app/c": "app c"}.environment()
	wantOutput(t, env, "{% include 'other/a' %} {% include './c' %} {% include './b' %}", nil, "a other c b")
}

func TestLineEndsAndByteOrderMarksMakeNoDifference(t *testing.T) {
	env := files{"part": "\ufeffb\r\nc\r\n"}.environment()
	wantOutput(t, env, "\ufeffa\r\n{% if 1 -%}\r\n{% include 'part' %}{{ '\r\n' }}{% endif %}\r\n", nil, "a\nb\nc\n\n")
}

func TestAHeaderLineSetsOptionsForItsFile(t *testing.T) {
	const body = "\n  {% if 1 %}\na\n  {% endif %}\nb"
	env := &jinja.Environment{}
	wantOutput(t, env, `#jinja2: {"trim_blocks": true, "lstrip_blocks": true}`+body, nil, "a\nb")
	wantOutput(t, env, "#!jinja|yaml\n#jinja2:trim_blocks:True, lstrip_blocks: 'true'"+body, nil, "#!jinja|yaml\na\nb")
	wantOutput(t, env, "#jinja2: variable_start_string: '<!--', variable_end_string: '-->'\n{{ a }}<!-- 1 -->", nil, "{{ a }}1")
	if err := wantFailure(t, env, "#jinja2: trim_blocks: True\n{{ missing }}", nil, jinja.Undefined); err.Pos.Line != 2 {
		t.Errorf("the header shifted the lines: %v", err)
	}
	if err := wantFailure(t, env, "#jinja2: line_statement_prefix: '%'", nil, jinja.Syntax); !strings.Contains(err.Message, "line_statement_prefix") {
		t.Errorf("the setting is not named: %v", err)
	}
}

func TestSeededChoicesRepeatAndOthersDoNot(t *testing.T) {
	wantOutput(t, &jinja.Environment{}, `{% set n = range(50) -%}
		{{ n|random_shuffle(seed='a') == n|random_shuffle(seed='a') }} {{ n|random_shuffle == n|random_shuffle }} {{ n|random_shuffle|sort == n|list -}}
		{{ ' ' }}{{ n|random_sample(3)|unique|length }} {{ 9|random_hash == 9|random_hash }} {{ 9|rand_str('sha256')|length }}`, nil, "True False True 3 False 64")
}

func TestEveryListedFilterAndTestCanBeUsed(t *testing.T) {
	checked := 0
	for _, section := range jinja.Reference() {
		test := map[string]string{"Filters": "filter", "Tests": "test"}[section.Title]
		if test != "" {
			checked += len(section.Names)
			wantOutput(t, &jinja.Environment{}, "{{ names|reject('"+test+"')|list }}", variables("names", value.Strings(section.Names)), "[]")
		}
	}
	if checked < 150 {
		t.Errorf("only %d are listed", checked)
	}
}

package jinja_test

import (
	"context"
	"errors"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

const (
	forever = "{% for i in range(99999) %}{% for j in range(99999) %}"
	done    = "{% endfor %}{% endfor %}"
	// cyclic and shared set x to a list that holds itself, and to a small one that unfolds to 2^60 texts.
	cyclic = "{% set x = [] %}{% do x.append({'k': x}) %}"
	shared = "{% set ns = namespace(x='a' * 9999) %}{% for i in range(60) %}{% set ns.x = [ns.x, ns.x] %}{% endfor %}{% set x = ns.x %}"
)

// peakMemory is the most that the process has ever had from the system, since the runtime never unmaps any.
func peakMemory() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestRendersThatNeedTooMuchMemoryAreRefused(t *testing.T) {
	env, vars := &jinja.Environment{}, variables("echo", jinja.Func(echo))
	for _, template := range []string{
		"{{ 'x' * 10**12 }}", "{{ [1] * 10**12 }}", "{{ range(10**12) }}", "{{ 'x'|center(10**12) }}", "{{ 'a\nb'|indent(10**12) }}",
		"{{ '%999999999999d' % 1 }}", "{{ '{:.999999999f}'.format(1.0) }}", "{{ '\t'.expandtabs(10**9) }}", "{{ (10**9)|random_str }}",
		"{{ ('x' * 10**5).replace('x', 'y' * 10**5) }}", "{{ ('x' * 10**7)|list }}", "{{ range(99999)|join('x' * 10**5) }}",
		"{{ ('x' * 999)|regex_replace('x', 'y' * 10**6) }}", "{{ [[1]]|json(indent=10**9) }}", "{{ [1]|batch(10**9, 0) }}",
		"{{ range(30)|permutations }}", "{{ '::/0'|network_hosts }}", "{{ range(9999)|map('center', 10**6)|list }}",
		forever + "{{ 'x' * 9999 }}" + done,
		"{% set kept = [] %}" + forever + "{% do kept.append('x' * 9999) %}" + done,
		"{% set ns = namespace(s='x') %}" + forever + "{% set ns.s = ns.s ~ ns.s %}" + done,
		"{% macro m() %}{% set mine = 'x' * 10**7 %}{{ m() }}{% endmacro %}{{ m() }}",
		shared + "{{ x }}", shared + "{{ x|json }}", shared + "{{ x|yaml }}", shared + "{{ echo(x) }}",
	} {
		if err := wantFailure(t, env, template, vars, jinja.Limit); !strings.Contains(err.Message, "64 MiB") && !strings.Contains(err.Message, "100,000") {
			t.Errorf("%s: %v", template, err)
		}
		if peak := peakMemory(); peak > 768<<20 {
			t.Fatalf("%s: the process grew to %d MiB", template, peak>>20)
		}
	}
}

func TestGarbageDoesNotCountAgainstTheMemoryLimit(t *testing.T) {
	wantOutput(t, &jinja.Environment{},
		"{% set ns = namespace(s='') %}{% for i in range(2000) %}{% set ns.s = ns.s ~ 'x' * 100 %}{% endfor %}{{ ns.s|length }}", nil, "200000")
}

func TestEndlessNestingIsRefused(t *testing.T) {
	env := files{"self": "{% include 'self' %}", "map": "{% import 'map' as m %}", "child": "{% extends 'child' %}"}.environment()
	vars := variables("echo", jinja.Func(echo))
	for _, template := range []string{
		"{% include 'self' %}", "{% import 'map' as m %}", "{% extends 'child' %}", "{% block b %}{{ self.b() }}{% endblock %}",
		"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "{% for x in 'a' recursive %}{{ loop(x) }}{% endfor %}",
		"{% macro m() %}{{ " + strings.Repeat("[", 150) + "m()" + strings.Repeat("]", 150) + " }}{% endmacro %}{{ m() }}",
		"{{ 'a'|map(*(['map'] * 9999)) }}", "{% set l = [] %}{% do l.append(l.sort) %}{% do l.sort(key=l.sort) %}",
		"{{ " + strings.Repeat("(", 9999) + "1" + strings.Repeat(")", 9999) + " }}", "{{ " + strings.Repeat("not ", 9999) + "1 }}",
		"{{ 1" + strings.Repeat("+1", 9999) + " }}", "{{ 1" + strings.Repeat("|abs", 9999) + " }}", strings.Repeat("{% if 1 %}", 9999),
		cyclic + "{{ x }}", cyclic + "{{ x|json }}", cyclic + "{{ x|yaml }}", cyclic + "{{ x|pprint }}", cyclic + "{{ echo(x) }}",
		cyclic + "{{ {'a': {'b': x} }|xml }}", cyclic + "{% set y = [] %}{% do y.append({'k': y}) %}{{ x == y }}",
		"{% set x = [] %}{% do x.append(x) %}{{ x|flatten }}",
	} {
		if err := wantFailure(t, env, template, vars, jinja.Limit); strings.Count(err.Error(), "\n") > 12 {
			t.Errorf("%.200s: the error is too long to read: %v", template, err)
		}
	}
}

func TestOversizedTemplatesAreRefused(t *testing.T) {
	_ = wantFailure(t, &jinja.Environment{}, strings.Repeat("x", value.MaxFileSize+1), nil, jinja.Limit)
	_ = wantFailure(t, &jinja.Environment{}, strings.Repeat("{{a}}", 400_000), nil, jinja.Limit)
}

func TestARenderEndsWithItsContext(t *testing.T) {
	for _, template := range []string{forever + done, shared + "{% set y = x %}" + shared + "{{ x == y }}", "{{ range(99)|combinations(100) }}"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := (&jinja.Environment{}).Render(ctx, "main", template, nil)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", template, err)
		}
	}
}

func TestCallbacksGetADeadline(t *testing.T) {
	hasDeadline := jinja.Func(func(ctx context.Context, _ []value.Value, _ *value.Map) (value.Value, error) {
		deadline, ok := ctx.Deadline()
		return value.Bool(ok && time.Until(deadline) <= 30*time.Second), nil
	})
	wantOutput(t, &jinja.Environment{}, "{{ check() }}", variables("check", hasDeadline), "True")
}

func TestWholeNumbersNeverWrapAround(t *testing.T) {
	for _, expression := range []string{
		"2 ** 63", "9223372036854775808", "-(-9223372036854775807 - 1)", "(-9223372036854775807 - 1)|abs", "1e19|int",
		"'9223372036854775808'|int", "'%d' % 1e19", "'9E'|human_to_bytes", "'::/0'|network_size", "[2 ** 62, 2 ** 62]|sum",
	} {
		_ = wantFailure(t, &jinja.Environment{}, "{{ "+expression+" }}", nil, jinja.Limit)
	}
}

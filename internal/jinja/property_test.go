package jinja_test

import (
	"context"
	"errors"
	"flag"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func mustRender(t *rapid.T, template string, vars *value.Map) string {
	output, err := (&jinja.Environment{}).Render(context.Background(), "main", template, vars)
	if err != nil {
		t.Fatalf("%s: %v", template, err)
	}
	return output
}

func anyData(depth int) *rapid.Generator[value.Value] {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a1 :,-#'\"\\\n{}%"))))
	return rapid.Custom(func(t *rapid.T) value.Value {
		switch kind := rapid.IntRange(0, 4+min(depth, 1)*2).Draw(t, "kind"); kind {
		case 0:
			return value.None{}
		case 1:
			return value.Bool(rapid.Bool().Draw(t, "bool"))
		case 2:
			return value.Int(rapid.Int64Range(-math.MaxInt64, math.MaxInt64).Draw(t, "int"))
		case 3:
			return value.Float(rapid.Float64().Draw(t, "float"))
		case 4:
			return value.String(text.Draw(t, "text"))
		case 5:
			return value.NewList(rapid.SliceOfN(anyData(depth-1), 0, 4).Draw(t, "items")...)
		}
		m := value.NewMap()
		for _, key := range rapid.SliceOfN(text, 0, 4).Draw(t, "keys") {
			m.Set(key, anyData(depth-1).Draw(t, "value"))
		}
		return m
	})
}

func TestSerialisedDataReadsBackTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := anyData(3).Draw(t, "data")
		for _, trip := range []string{"x|json|load_json", "x|tojson(2)|load_json", "x|yaml|load_yaml", "x|yaml(false)|load_yaml", value.Repr(data)} {
			if mustRender(t, "{{ "+trip+" == x }}", variables("x", data)) != "True" {
				t.Fatalf("%s changed the data", trip)
			}
		}
		if got := mustRender(t, "{{ (x|yaml_dquote|load_yaml) == x|string }}", variables("x", data)); got != "True" {
			t.Fatal("yaml_dquote changed the text")
		}
	})
}

func TestWholeNumberArithmeticIsExactOrRefused(t *testing.T) {
	number := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64, -1, 0, 1 << 32}))
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, y := big.NewInt(a), big.NewInt(b)
		exact := map[string]*big.Int{"a + b": new(big.Int).Add(x, y), "a - b": new(big.Int).Sub(x, y), "a * b": new(big.Int).Mul(x, y)}
		if b != 0 {
			ratio := new(big.Rat).SetFrac(x, y)
			floor := new(big.Int).Div(ratio.Num(), ratio.Denom())
			exact["a // b"], exact["a % b"] = floor, new(big.Int).Sub(x, new(big.Int).Mul(floor, y))
		}
		if b >= 0 && b < 70 {
			exact["a ** b"] = new(big.Int).Exp(x, y, nil)
		}
		for expression, want := range exact {
			got, err := (&jinja.Environment{}).Render(context.Background(), "main", "{{ "+expression+" }}", variables("a", value.Int(a), "b", value.Int(b)))
			if (err == nil) != want.IsInt64() || (err == nil && got != want.String()) {
				t.Fatalf("%s: got %s, %v; want %s", expression, got, err, want)
			}
		}
	})
}

func TestRawTextAndPrintedTextComeOutUnchanged(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"{{", "}}", "{%", "%}", "{#", "#}", "-", " ", "\n", "a", "é", "\xff", "'", "raw"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		if got := mustRender(t, "{% raw %}"+text+"{% endraw %}|{{ x }}", variables("x", value.String(text))); got != text+"|"+text {
			t.Fatalf("got %q", got)
		}
	})
}

func TestSlicesAndSplitsLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vars := variables("s", value.String(rapid.StringOf(rapid.RuneFrom([]rune("aé, \n"))).Draw(t, "s")), "n", value.Int(rapid.Int64().Draw(t, "n")))
		for _, law := range []string{
			"s[:n] ~ s[n:] == s", "s[::-1][::-1] == s", "(s|list)[n::2]|join == s[n::2]", "s.split(',', n)|join(',') == s",
			"s.rsplit(',', n)|join(',') == s", "s.rpartition(' ')|join == s", "s.splitlines(true)|join == s", "s.split() == s.rsplit()",
		} {
			if mustRender(t, "{{ "+law+" }}", vars) != "True" {
				t.Fatalf("broken: %s", law)
			}
		}
	})
}

// checkNoDefect renders what may be nonsense, which must end in output or in an ordinary error.
func checkNoDefect(t interface{ Fatalf(string, ...any) }, env *jinja.Environment, template string, vars *value.Map) {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	before := value.Repr(vars)
	if _, _, err := env.RenderLines(ctx, "app/init.sls", template, vars); isDefect(err) {
		t.Fatalf("%s: %v", template, err)
	}
	if value.Repr(vars) != before {
		t.Fatalf("%s changed its variables", template)
	}
}

// misuses returns a use of every filter, test, function and method, with SUBJECT and ARGUMENTS to fill in.
func misuses() (uses []string) {
	for _, section := range jinja.Reference()[1:] {
		for _, name := range section.Names {
			switch section.Title {
			case "Filters":
				uses = append(uses, "SUBJECT|"+name+"(ARGUMENTS)")
			case "Tests":
				uses = append(uses, "[SUBJECT]|select('"+name+"', ARGUMENTS)")
			case "Global functions":
				uses = append(uses, name+"(ARGUMENTS)")
			default:
				uses = append(uses, "SUBJECT."+name+"(ARGUMENTS)")
			}
		}
	}
	return uses
}

// misuse fills in one of misuses with the operands that choices pick.
func misuse(use string, choices []byte) string {
	operands := strings.Split(`missing;(1 if 0);none;true;0;1;3;-2;-9223372036854775807;2.5;'nan'|float;'';'a';'é b,c\n';'%s{}';'a:b';'upper';`+
		`'10.0.0.1/30';'<'|e;[];[1, 'a'];[[2, 1], [0, 3]];['b', 'a'];();(1, 2);{};{'a': {'b': [1]}, 2: 3};{(1,): 2};{'a': 1}.keys();`+
		`range(3);[0, 1]|select;pillar;pillar.users;namespace(a=1);range`, ";")
	chosen := []string{"none"}
	for _, choice := range choices[:min(len(choices), 5)] {
		chosen = append(chosen, "("+operands[int(choice)%len(operands)]+")")
	}
	chosen = chosen[min(len(choices), 1):]
	return "{{ " + strings.NewReplacer("SUBJECT", chosen[0], "ARGUMENTS", strings.Join(chosen[1:], ", ")).Replace(use) + " }}"
}

func TestNoArgumentsMakeABuiltinCrash(t *testing.T) {
	env, vars := caseEnvironment(t)
	uses := misuses()
	rapid.Check(t, func(t *rapid.T) {
		choices := rapid.SliceOfN(rapid.Byte(), 1, 4).Draw(t, "choices")
		for _, use := range uses {
			checkNoDefect(t, env, misuse(use, choices), vars)
		}
	})
}

func FuzzBuiltins(f *testing.F) {
	env, vars := caseEnvironment(f)
	uses := misuses()
	f.Add(uint16(0), []byte{13, 6})
	f.Fuzz(func(t *testing.T, which uint16, choices []byte) {
		checkNoDefect(t, env, misuse(uses[int(which)%len(uses)], choices), vars)
	})
}

func FuzzRender(f *testing.F) {
	env, vars := caseEnvironment(f)
	env.Cache = nil
	for _, c := range recordedCases(f) {
		f.Add(c.template)
	}
	f.Add("#jinja2: trim_blocks: True, block_end_string: '-'\n{% if 1 -\n{% endif -")
	f.Fuzz(func(t *testing.T, template string) { checkNoDefect(t, env, template, vars) })
}

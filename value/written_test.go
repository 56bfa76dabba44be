package value

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/plaintexttest"
)

func TestEveryWayOfSavingGivesTheSameValuesAndLines(t *testing.T) {
	for name, save := range plaintexttest.Forms() {
		t.Run(name, func(t *testing.T) {
			m := parseMap(t, save("---\n# note\na: |\n  Zoë\n  😀\nb:\t2  \n...\n"))
			wantRepr(t, m, `{'a': 'Zoë\n😀\n', 'b': 2}`)
			if m.Pos("b").Line != 6 {
				t.Errorf("b is at %v", m.Pos("b"))
			}
			_, err := ParseYAML("f", []byte(save("a:\n  b: 1\n\tc: 2\nd: 3\n")))
			wantError(t, err, "f:3:", "tabs")
			_, err = ParseYAML("f", []byte(save(strings.Repeat("- a\n", maxNodes+1)+"}")))
			wantError(t, err, "f", "1,000,000")
			v, err := ParseWrittenJSON("f", []byte(save("{\n\"a\": \"Zoë\"\n}\n")))
			if err != nil {
				t.Fatal(err)
			}
			wantRepr(t, v, `{'a': 'Zoë'}`)
		})
	}
}

func TestPastedLookalikesAreRefusedOnlyInWhatAPersonWrote(t *testing.T) {
	for text, want := range map[string]string{
		"db:\n\u00a0\u00a0password: hunter2": "no-break space",
		"db:\n  password:\u00a0hunter2":      "no-break space",
		"db:\n  -\u00a0hunter2":              "no-break space",
		"a: 1\nb: hunter2\u00a0":             "no-break space",
		"a: 1\nb: hunter2\u00a0# a note":     "no-break space",
		"a: 1\nb: \u200bhunter2":             "zero-width space",
		"a: 1\n\u3000b: hunter2":             "typographic space",
		"a: 1\n\ufeffb: hunter2":             "byte order mark",
		"a: 1\nb: “hunter2”":                 "curly quotes",
		"a: 1\nb: [„hunter2“]":               "curly quotes",
		"base:\n  ‘*’: [hunter2]":            "curly quotes",
		"pkgs:\n  – hunter2":                 "long dash",
	} {
		parse(t, text)
		_, err := ParseWrittenYAML(t.Context(), "f", []byte(text))
		if wantError(t, err, "f:2:", want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
}

func TestTypographyIsKeptInsideTextAndQuotes(t *testing.T) {
	v, err := ParseWrittenYAML(t.Context(), "f", []byte("# “note”\u00a0\n- «\u00a0oui\u00a0»\n- “No”, he said\n- it’s 9 – 5\n- '“a”\u00a0'\n- |\n  “b”\n"))
	if err != nil {
		t.Fatal(err)
	}
	wantRepr(t, v, `['«\xa0oui\xa0»', '“No”, he said', 'it’s 9 – 5', '“a”\xa0', '“b”\n']`)
}

func TestBadJSONFilesAreRefusedAtTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": \"caf\xe9\"\n}":    "f:2: invalid JSON: this line is not UTF-8",
		"{\n\"a\": 1,\n}":             "f:3: invalid JSON",
		"{\n\"a\": 1,\n\n// note\n}":  "f:4: invalid JSON",
		"{\n\"a\": 1\n\"b\": 2\n}":    "f:3: invalid JSON",
		"{\n\"a\": [1,\n":             "f:2: invalid JSON",
		"{\n\"a\": 1,\n\"b\": NaN\n}": "f:3: invalid JSON",
	} {
		_, err := ParseWrittenJSON("f", []byte(text))
		wantError(t, err, want)
	}
}

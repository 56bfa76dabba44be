package value

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestScalarsAreTypedAsSaltTypesThem(t *testing.T) {
	for text, want := range map[string]string{
		"yes, Off, TRUE, y, n, yEs":                                 "True, False, True, 'y', 'n', 'yEs'",
		"0644, 000, 089, 0o17, 0x1F, 0b11, 10_000, +4, -010":        "644, 0, '089', '0o17', 31, 3, 10000, 4, -8",
		"12:30, -1:00, 8080:80, 1:30.5":                             "750, -60, '8080:80', 90.5",
		"22.10, 1e3, 1.0e+3, .5, -.5, 1., 1.2.3, -.inf":             "22.1, '1e3', 1000.0, 0.5, '-.5', 1.0, '1.2.3', -inf",
		"~, null, None, 2024-03-01, 'yes', \"1\"":                   "None, None, 'None', '2024-03-01', 'yes', '1'",
		"9223372036854775807, 20240301101500123456":                 "9223372036854775807, '20240301101500123456'",
		"!!str 1, !!int '2', !!float 3, !!bool 'no', !!binary /w==": `'1', 2, 3.0, False, '\xff'`,
	} {
		wantRepr(t, parse(t, "["+text+"]"), "["+want+"]")
	}
}

func TestMergeKeysAreShallowAndAliasesAreCopies(t *testing.T) {
	m := parseMap(t, "a: &a {x: 1, y: {p: 1}}\nb: &b {x: 2, z: 2}\nc:\n  y: {q: 1}\n  <<: [*a, *b]\nd: *a")
	a, _ := m.Get("a")
	scribble(a)
	c, _ := m.Get("c")
	d, _ := m.Get("d")
	wantRepr(t, NewList(c, d), "[{'x': 1, 'z': 2, 'y': {'q': 1}}, {'x': 1, 'y': {'p': 1}}]")
	if z, y := c.(*Map).Pos("z"), c.(*Map).Pos("y"); z != (Pos{"f", 2}) || y != (Pos{"f", 4}) {
		t.Errorf("z is at %v and y at %v", z, y)
	}
}

func TestBadYAMLIsRefusedAtItsLineWithoutQuotingValues(t *testing.T) {
	for _, c := range []struct{ text, at, mentions string }{
		{"a: 1\nb: 2\na: hunter2", "f:3:", "already on line 1"},
		{"1: a\n1.0: b", "f:2:", "already"},
		{"a:\n  b: 1\n\tc: hunter2\n", "f:3:", "tabs"},
		{"a: 1\nb:\n  c: 1\n  d:\n    - 1\n   e: hunter2\nf: 1\n", "f:6:", "indentation"},
		{"a: 'hunter2\nb: 1\nc: 1\n", "f:1:", "end of stream"},
		{"a: 1\nb: *hunter2\nc: 1", "f:2:", "starts with `*`"},
		{"a: 1\nb: !hunter2 x", "f:2:", "starts with `!`"},
		{"a: !!int hunter2", "f:1:", "tag"},
		{"a: 1\nb: caf\xe9\nc: 1", "f:2:", "UTF-8"},
		{"a:\u00a0hunter2\nb: 1", "f:2:", "line 1 has a no-break space"},
		{"a: 1\nb: {{ hunter2 }}", "f:2:", "{{"},
		{"a: 1\n---\nb: 1", "f:2:", "second"},
		{"a: 1\n<<: hunter2", "f:2:", "mapping"},
	} {
		_, err := ParseYAML("f", []byte(c.text))
		wantError(t, err, c.at, c.mentions)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
}

func TestDocumentsPastALimitAreRefused(t *testing.T) {
	multiply := func(seed string, levels int) string {
		text := "a0: &a0 " + seed + "\n"
		for i := range levels {
			text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		}
		return text
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	parse(t, nested(maxDepth))
	for _, c := range []struct{ text, limit string }{
		{strings.Repeat("#", MaxFileSize+1), "16 MiB"},
		{nested(maxDepth + 1), "200 levels"},
		{nested(20_000), "200 levels"},
		{"&a [*a]", "200 levels"},
		{multiply("x", 12), "1,000,000"},
		{multiply(strings.Repeat("x", 1<<20), 3), "64 MiB"},
		// These end in a syntax error, which shows that they are refused before being parsed.
		{"[" + strings.Repeat("1,", 2*maxNodes) + "}", "1,000,000"},
		{strings.Repeat("- a\n", 2*maxNodes) + "}", "1,000,000"},
	} {
		_, err := ParseYAML("f", []byte(c.text))
		wantError(t, err, "f", c.limit)
	}
}

func TestPunctuationInsideTextIsNotCountedAsNodes(t *testing.T) {
	text := "a: |\n  - [1, 2]: x\n\n  - y\nb: &b 'it''s: [1,\n  - 2]' # c: [1, 2]\nc: \"\\\" - [1, 2]: \"\nd: x, [y, z]\n"
	if got, keys := fewestNodes([]byte(text)), parseMap(t, text).Len(); got != keys {
		t.Errorf("counted %d nodes, want only the %d keys", got, keys)
	}
}

func TestReadYAMLWantsAMappingOrNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "master")
	if _, err := ReadYAML(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	read := func(text string, size int64) (*Map, error) {
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Truncate(path, max(size, int64(len(text))))); err != nil {
			t.Fatal(err)
		}
		return ReadYAML(path)
	}
	for _, empty := range []string{"", "# nothing\n", "---\n"} {
		if m, err := read(empty, 0); err != nil || m == nil || m.Len() != 0 {
			t.Errorf("%q gave %v, %v", empty, m, err)
		}
	}
	_, err := read("- a", 0)
	wantError(t, err, path+":1:", "a list")
	_, err = read("", 8<<30)
	wantError(t, err, path, "16 MiB")
}

func checkYAMLRoundTrip(t interface{ Fatalf(string, ...any) }, v Value) {
	for _, style := range []YAMLStyle{{}, {Indent: 4}, {Flow: true}} {
		text := style.Encode(v)
		b := builder{typed: everyLine}
		documents, err := parseDocuments(text)
		if err != nil {
			t.Fatalf("%s was written as\n%s\nwhich gives %v", Repr(v), text, err)
		}
		if back, err := b.build(documents[0].Content[0], 0); err != nil || Repr(back) != Repr(v) {
			t.Fatalf("%s was written as\n%s\nand read as %s, %v", Repr(v), text, Repr(back), err)
		}
		if estimate := fewestNodes(text); estimate > b.nodes {
			t.Fatalf("estimated at least %d nodes, but there are %d in\n%s", estimate, b.nodes, text)
		}
	}
}

func TestEncodedYAMLReadsBackTheSame(t *testing.T) {
	checkYAMLRoundTrip(t, NewList(Float(math.Inf(1)), Float(math.Inf(-1)), Float(math.NaN()), Int(math.MinInt64)))
	rapid.Check(t, func(t *rapid.T) { checkYAMLRoundTrip(t, anyValue().Draw(t, "value")) })
}

func TestEncodeYAMLWritesBlocksInOrder(t *testing.T) {
	const text = "z: 1\na:\n- b: 'no'\n  c: []\n- - '0644'\nd:\n  e: null\n"
	if got := string(EncodeYAML(parse(t, text))); got != text {
		t.Errorf("got\n%s", got)
	}
}

func FuzzParseYAML(f *testing.F) {
	for _, seed := range []string{"a: [1, {b: 0x1F}]", "a: &x {b: 1}\nc:\n  <<: *x", "? |\n  a\n: !!binary /w==", "a:\n\tb", "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fewestNodes(data)
		checkYAMLRoundTrip(t, String(data))
		v, err := ParseYAML("f", data)
		if err != nil {
			wantError(t, err, "f")
			return
		}
		checkYAMLRoundTrip(t, v)
	})
}

package output

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func printed(t *testing.T, format string, o Options, v value.Value) string {
	t.Helper()
	printer, err := New(format, o)
	if err != nil {
		t.Fatal(err)
	}
	var w writes
	if err := printer.Print(&w, v); err != nil || len(w) > 1 {
		t.Fatalf("%d writes, %v", len(w), err)
	}
	return strings.Join(w, "")
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The .out files are what Salt 3006's outputters print for result.json.
func TestFormatsMatchSaltByteForByte(t *testing.T) {
	result, err := value.ParseJSON([]byte(read(t, "result.json")))
	if err != nil {
		t.Fatal(err)
	}
	for name, options := range map[string]Options{
		"nested": {}, "nested-color": {Color: true}, "json": {}, "json-compact": {Indent: new(-1)},
		"yaml": {}, "yaml-4": {Indent: new(4)}, "yaml-compact": {Indent: new(-1)}, "txt": {}, "raw": {},
	} {
		format, _, _ := strings.Cut(name, "-")
		if got, want := printed(t, format, options, result), read(t, name+".out"); got != want {
			t.Errorf("%s gave\n%s\nwant\n%s", name, got, want)
		}
	}
	if got := printed(t, "quiet", Options{}, result) + printed(t, "nested", Options{}, value.NewMap()); got != "" {
		t.Errorf("expected no output, got %q", got)
	}
}

func TestNumericKeysSortBySize(t *testing.T) {
	m := value.NewMap()
	for _, port := range []value.Int{443, 80} {
		m.SetEntry(value.Entry{Key: port, Value: value.Bool(true)})
	}
	if got := printed(t, "yaml", Options{}, m); got != "80: true\n443: true\n" {
		t.Errorf("got %q", got)
	}
}

func TestNoFormatLetsTextDriveTheTerminal(t *testing.T) {
	for _, text := range []string{"a\x1b[2J\a\b\r\x00\x7f\u009b\nb", "\x9b\xff"} {
		m := value.NewMap()
		m.Set(text, value.String(text))
		m.Set("list", value.Strings([]string{text}))
		for _, format := range []string{"nested", "json", "yaml", "txt", "raw"} {
			for _, v := range []value.Value{m, value.String(text)} {
				if got := printed(t, format, Options{}, v); strings.ContainsAny(got, "\x1b\a\b\r\x00\x7f\u009b") || !utf8.ValidString(got) {
					t.Errorf("%s printed %q", format, got)
				}
			}
		}
	}
}

func TestKeyCannotPassForAnotherMinion(t *testing.T) {
	m := value.NewMap()
	m.Set("a\nweb1", value.String("x\rweb1: True"))
	if got := printed(t, "txt", Options{}, m); got != "a\\nweb1: x\na\\nweb1: web1: True\n" {
		t.Errorf("got %q", got)
	}
}

func TestSafeEscapesOnlyWhatItMust(t *testing.T) {
	if got := Safe("é\t\ufffd\n\x1b[0m\xff\u202e"); got != "é\t\ufffd\n"+`\x1b[0m\xff\u202e` {
		t.Errorf("got %q", got)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	if _, err := New("xml", Options{}); err == nil || !strings.Contains(err.Error(), "nested, json, yaml") {
		t.Errorf("got %v", err)
	}
	if _, err := New("json", Options{Indent: new(1 << 30)}); err == nil {
		t.Error("a huge indent was accepted")
	}
}

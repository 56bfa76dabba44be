package output_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func printAs(t *testing.T, format string, options output.Options, document []byte) string {
	t.Helper()
	v, err := value.ParseJSON(document)
	if err != nil {
		t.Fatal(err)
	}
	printer, err := output.New(format, options)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := printer.Print(&out, v); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestHighstatePrintsWhatSaltPrinted(t *testing.T) {
	var recorded struct {
		Results map[string]json.RawMessage
		Cases   []struct {
			Results, Mode, Text string
			Verbose, Color      bool
		}
	}
	content, err := os.ReadFile("testdata/highstate.json")
	if err == nil {
		err = json.Unmarshal(content, &recorded)
	}
	if err != nil || len(recorded.Cases) == 0 {
		t.Fatalf("%d cases: %v", len(recorded.Cases), err)
	}
	for _, c := range recorded.Cases {
		layout := output.StateLayout{Mode: c.Mode, Verbose: &c.Verbose, Terse: []string{"True"}, Exclude: []string{"None"}}
		if got := printAs(t, "highstate", output.Options{Color: c.Color, States: layout}, recorded.Results[c.Results]); got != c.Text {
			t.Errorf("%s as %s:\n got %q\nwant %q", c.Results, c.Mode, got, c.Text)
		}
	}
}

func TestHighstatePrintsAnOrchestrationAsSaltDid(t *testing.T) {
	document, want := testenv.Must(os.ReadFile("testdata/orchestration.json")), testenv.Must(os.ReadFile("testdata/orchestration.out"))
	if got := printAs(t, "highstate", output.Options{}, document); got != string(want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestHighstatePrintsOtherResultsAsNested(t *testing.T) {
	for _, document := range []string{`{"a": "Minion did not return."}`, `{"a": {"b": {"result": 3}}, "c": [1], "d": true}`, `[1]`} {
		if got, want := printAs(t, "highstate", output.Options{}, []byte(document)), printAs(t, "nested", output.Options{}, []byte(document)); got != want {
			t.Errorf("%s: got %q, want %q", document, got, want)
		}
	}
}

func TestHighstateKeepsControlCharactersFromTheTerminal(t *testing.T) {
	document := strings.ReplaceAll(`{"@": {"@_|-@_|-x@_|-@": {"result": false, "comment": "@", "changes": {"@": "@"},
		"warnings": ["@"], "start_time": "@", "duration": "@"}}, "b": ["@"]}`, "@", `\u001b[2J`)
	for _, mode := range []string{"full", "terse"} {
		got := printAs(t, "highstate", output.Options{States: output.StateLayout{Mode: mode}}, []byte(document))
		if strings.Contains(got, "\x1b") || !strings.Contains(got, `Summary for \x1b[2J`) {
			t.Errorf("%s: %q", mode, got)
		}
	}
}

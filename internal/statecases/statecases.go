// Package statecases runs the cases of testdata/salt/states, whose expected results Salt produced,
// through any way of calling a minion.
//
// An apply case changes only a temporary folder of its own, so the minion must see this host's files.
// It must run with umask 022.
package statecases

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Case is one case folder.
type Case struct {
	Name string
	// ID and Grains are those of the minion that the case needs. The grains go over the host's.
	ID     string
	Grains *value.Map
	// States and Pillar are the absolute paths of environment base. Pillar may not exist.
	States, Pillar string

	spec     spec
	expected expected
}

type spec struct {
	Kind, Function string
	SLS            []string
	Pillar         json.RawMessage
	Setup          map[string]file
	Runs           []struct {
		Name   string
		Test   bool
		Pillar json.RawMessage
	}
}

type expected struct {
	Low      json.RawMessage
	Error    bool
	Mentions []string
	Runs     []expectedRun
}

// Caller runs a function on a minion that is set up for the case. The words are its arguments as on a
// command line, and code is the function's return code. An error means that there is no result.
type Caller func(ctx context.Context, c Case, function string, words []string) (result value.Value, code int, err error)

// LoadAll reads every case in a folder, in name order.
func LoadAll(dir string) ([]Case, error) {
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var cases []Case
	for _, folder := range folders {
		c, err := Load(filepath.Join(dir, folder.Name()))
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Load reads one case.
func Load(dir string) (Case, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Case{}, err
	}
	c := Case{Name: filepath.Base(dir), States: filepath.Join(dir, "states"), Pillar: filepath.Join(dir, "pillar")}
	var grains json.RawMessage
	for name, into := range map[string]any{"case.json": &c.spec, "expected.json": &c.expected, "grains.json": &grains} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = json.Unmarshal(content, into)
		}
		if err != nil {
			return Case{}, fmt.Errorf("%s of case %s: %w", name, c.Name, err)
		}
	}
	c.Grains = mapping(grains)
	id, _ := c.Grains.Entry("id")
	if c.ID, _ = id.Text(); c.ID == "" || len(c.spec.Runs) != len(c.expected.Runs) {
		return Case{}, fmt.Errorf("case %s needs an id in grains.json, and as many expected runs as runs", c.Name)
	}
	return c, nil
}

// mapping reads JSON that is known to be valid. Anything but an object is empty.
func mapping(raw json.RawMessage) *value.Map {
	parsed, _ := value.ParseJSON(raw)
	m, _ := parsed.(*value.Map)
	return m.Clone()
}

// Check runs the case, and returns how the outcome differs from Salt's.
func (c Case) Check(ctx context.Context, call Caller) error {
	if c.spec.Kind == "apply" {
		return c.checkApply(ctx, call)
	}
	result, code, err := call(ctx, c, c.spec.Function, c.words(mapping(c.spec.Pillar)))
	switch {
	case err != nil:
		return err
	case c.expected.Error:
		return c.checkRefusal(value.Text(result), code)
	case code != 0:
		return fmt.Errorf("return code %d: %s", code, value.Text(result))
	}
	want, err := value.ParseJSON(c.expected.Low)
	if err != nil {
		return err
	}
	return compareLow(result, want)
}

func (c Case) words(pillar *value.Map) (words []string) {
	if len(c.spec.SLS) > 0 {
		words = append(words, strings.Join(c.spec.SLS, ","))
	}
	if pillar.Len() > 0 {
		words = append(words, "pillar="+string(value.EncodeJSON(pillar, -1)))
	}
	return words
}

func (c Case) checkRefusal(message string, code int) error {
	if code != 1 {
		return fmt.Errorf("return code %d, want 1: %s", code, message)
	}
	for _, mention := range c.expected.Mentions {
		if !strings.Contains(message, mention) {
			return fmt.Errorf("the error does not mention %q: %s", mention, message)
		}
	}
	return nil
}

func compareLow(result, expected value.Value) error {
	got, want := value.Entry{Value: result}.Items(), value.Entry{Value: expected}.Items()
	if len(got) != len(want) {
		return fmt.Errorf("%d low states, want %d: %s", len(got), len(want), value.Repr(result))
	}
	var differences []error
	for i := range got {
		if low, ok := got[i].Value.(*value.Map); ok {
			low.Delete("order")
			low.Delete("__env__")
		}
		if got, want := canonical(got[i].Value), canonical(want[i].Value); got != want {
			differences = append(differences, fmt.Errorf("low state %d:\n got %s\nwant %s", i, got, want))
		}
	}
	return errors.Join(differences...)
}

// canonical is v as JSON with sorted keys. Unlike value.Equal, it tells 1 from 1.0 and True.
func canonical(v value.Value) string {
	decoder := json.NewDecoder(strings.NewReader(string(value.EncodeJSON(v, -1))))
	decoder.UseNumber()
	var decoded any
	_ = decoder.Decode(&decoded) // EncodeJSON always gives valid JSON.
	sorted, _ := json.Marshal(decoded)
	return string(sorted)
}

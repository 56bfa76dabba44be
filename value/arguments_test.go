package value

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestArgumentsAreTypedAsSaltTypedThem(t *testing.T) {
	data, err := os.ReadFile("../testdata/salt/cli-args.json")
	if err != nil {
		t.Fatal(err)
	}
	document, err := ParseJSON(data)
	if err != nil {
		t.Fatal(err)
	}
	var recorded struct {
		Cases []struct {
			Argv    []string `salt:"argv"`
			Options *Map     `salt:"options"`
			Calls   []struct {
				Function string `salt:"fun"`
				Args     Value  `salt:"arg"`
				Kwargs   *Map   `salt:"kwarg"`
			} `salt:"calls"`
		} `salt:"cases"`
	}
	if err := Decode(document.(*Map), &recorded); err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, c := range recorded.Cases {
		if len(c.Calls) != 1 || c.Options != nil {
			continue // telling flags and calls apart is the command line's job
		}
		var noParse []string
		if names, ok := strings.CutPrefix(c.Argv[0], "--no-parse="); ok {
			noParse = strings.Split(names, ",")
		}
		call := c.Calls[0]
		words := slices.DeleteFunc(c.Argv[slices.Index(c.Argv, call.Function)+1:], func(word string) bool { return word == "--" })
		args, kwargs := ParseArguments(words, noParse)
		wantRepr(t, NewList(args, kwargs), Repr(NewList(call.Args, call.Kwargs)))
		checked++
	}
	if checked < 40 {
		t.Errorf("only %d cases were checked", checked)
	}
}

func TestCommandWithAColonAndACommentStaysText(t *testing.T) {
	args, _ := ParseArguments([]string{"echo state: up # why"}, nil)
	wantRepr(t, args.Items[0], "'echo state: up # why'")
}

func TestErrorInAnArgumentNamesNoFile(t *testing.T) {
	_, kwargs := ParseArguments([]string{"volumes=[{size: big}]"}, nil)
	wantError(t, Decode(kwargs, new(sample)), "volumes[0].size must be")
}

func FuzzParseArguments(f *testing.F) {
	for _, seed := range []string{"a=[1, {b: 2}]", "x # y", "=", "k={<<: {a: [1]}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if args, kwargs := ParseArguments([]string{word}, nil); len(args.Items)+kwargs.Len() != 1 {
			t.Fatalf("%q gave %v and %s", word, args, Repr(kwargs))
		}
	})
}

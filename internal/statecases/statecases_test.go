package statecases_test

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/call"
	"github.com/natron-fleet/natron/internal/statecases"
	"github.com/natron-fleet/natron/value"
)

const casesDir = "../../testdata/salt/states"

func TestLocalCallsGiveWhatSaltGave(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	cases, err := statecases.LoadAll(casesDir)
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if err := c.Check(t.Context(), statecases.Local(call.Main)); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAMinionThatDoesSomethingElseFailsItsCase(t *testing.T) {
	for _, test := range []struct{ name, extraWord, want string }{
		{"apply-managed-contents", "test=True", "run first"},
		{"compile-extend", "exclude=*", "0 low states"},
		{"compile-error-undefined", "saltenv=absent", "does not mention"},
	} {
		c, err := statecases.Load(casesDir + "/" + test.name)
		if err != nil {
			t.Fatal(err)
		}
		err = c.Check(t.Context(), func(ctx context.Context, c statecases.Case, function string, words []string) (value.Value, int, error) {
			return statecases.Local(call.Main)(ctx, c, function, append(words, test.extraWord))
		})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s with %s: got %v, want an error with %q", test.name, test.extraWord, err, test.want)
		}
	}
}

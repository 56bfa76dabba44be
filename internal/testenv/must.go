package testenv

import (
	"strings"
	"testing"
)

// Must returns a result, and panics on an error. It is for a test's set-up, not for what it checks.
func Must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// WantText fails the test unless a text has each of the parts.
func WantText(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

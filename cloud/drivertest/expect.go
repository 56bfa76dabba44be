package drivertest

import (
	"strings"
	"testing"
)

// Refuses checks that Resolve refuses a profile, with an error that contains each of some words.
func (a *Account) Refuses(profile string, words ...string) {
	a.tb.Helper()
	_, err := a.Plan(profile)
	Says(a.tb, err, words...)
}

// Says checks that there is an error, and that it contains each of some words.
func Says(tb testing.TB, err error, words ...string) {
	tb.Helper()
	for _, wanted := range words {
		if err == nil || !strings.Contains(err.Error(), wanted) {
			tb.Errorf("got the error %v\nwant one that says %q", err, wanted)
		}
	}
}

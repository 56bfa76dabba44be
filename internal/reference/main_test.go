package main

import (
	"os"
	"testing"
)

func TestTheReferenceMatchesTheCode(t *testing.T) {
	written, err := os.ReadFile(path)
	if err != nil || string(written) != page() {
		t.Errorf("docs/functions.md is stale; run go generate ./internal/reference (reading it: %v)", err)
	}
}

package main

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/natron-fleet/natron/internal/doctor/catalogue"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestTheCatalogueMatchesTheCode(t *testing.T) {
	if string(testenv.Must(json.Marshal(testenv.Must(catalogue.Load())))) != string(testenv.Must(json.Marshal(current()))) {
		t.Error("the catalogue is stale; run go generate ./internal/doctor/catalogue")
	}
}

func TestTheCatalogueHasTheMastersDrivers(t *testing.T) {
	drivers := func(file string) []string {
		return slices.Sorted(slices.Values(regexp.MustCompile(`\w+\.Kind\(\)`).FindAllString(string(testenv.Must(os.ReadFile(file))), -1)))
	}
	if here, there := drivers("main.go"), drivers("../../../../cmd/master/main.go"); len(here) == 0 || !slices.Equal(here, there) {
		t.Errorf("the catalogue is made from %v, and the master has %v", here, there)
	}
}

package main

import (
	"encoding/json"
	"testing"

	"github.com/natron-fleet/natron/internal/doctor/catalogue"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestTheCatalogueMatchesTheCode(t *testing.T) {
	if string(testenv.Must(json.Marshal(testenv.Must(catalogue.Load())))) != string(testenv.Must(json.Marshal(current()))) {
		t.Error("the catalogue is stale; run go generate ./internal/doctor/catalogue")
	}
}

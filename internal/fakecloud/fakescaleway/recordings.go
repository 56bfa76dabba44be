package fakescaleway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// Exchange is one recorded request to the real API, with its answer.
type Exchange struct {
	Request struct {
		Method, URL, Body string
	}
	Response struct {
		Code    int
		Headers map[string][]string
		Body    string
	}
}

// Recordings reads the cassettes whose names match a pattern such as "*/*", or skips the test.
// URLs lose their host, and name the current version of the Block API, which answers alike.
func Recordings(tb testing.TB, pattern string) map[string][]Exchange {
	tb.Helper()
	dir, found := fakecloud.Evidence("scaleway")
	if !found {
		tb.Skip("Scaleway's recordings are not part of the repository, and are not in ../shared/clouds")
	}
	paths, err := filepath.Glob(filepath.Join(dir, pattern+".cassette.yaml"))
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no recording matches %s: %v", pattern, err)
	}
	recordings := map[string][]Exchange{}
	rewrite := strings.NewReplacer("https://api.scaleway.com", "", "/block/v1alpha1/", "/block/v1/")
	for _, path := range paths {
		var cassette struct{ Interactions []Exchange }
		text, err := os.ReadFile(path)
		if err == nil {
			err = yaml.Unmarshal(text, &cassette)
		}
		if err != nil {
			tb.Fatal(err)
		}
		for i, exchange := range cassette.Interactions {
			cassette.Interactions[i].Request.URL = rewrite.Replace(exchange.Request.URL)
		}
		recordings[strings.TrimSuffix(filepath.Base(path), ".cassette.yaml")] = cassette.Interactions
	}
	return recordings
}

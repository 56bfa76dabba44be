package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestProgramsAndPackagesLinkOnlyWhatTheyMay(t *testing.T) {
	const module = "github.com/natron-fleet/natron/"
	masterOnly := []string{
		"github.com/nats-io/nats-server", "github.com/nats-io/nats.go/jetstream", "github.com/scaleway", "github.com/digitalocean",
		"github.com/aws", "github.com/vmware", "github.com/prometheus", module + "internal/web",
		"golang.org/x/crypto/ssh", module + "cloud", module + "keys", module + "arch/embedded", "testing",
	}
	for program, banned := range map[string][]string{
		// text/template keeps the linker from dropping unused methods, and archive/zip brings a second compressor.
		"cmd/minion": append([]string{"text/template", "html/template", "archive/zip", module + "client"}, masterOnly...),
		"cmd/natron": append([]string{module + "internal/modules"}, masterOnly...),
		"cmd/master": {"testing", module + "internal/fakecloud"},
		"deploy":     {"github.com/nats-io", module + "cloud", module + "bus"},
		"bus":        {"github.com/nats-io/nats-server", module + "keys", module + "internal"},
		"value":      {module + "bus", module + "internal"},
	} {
		listed, err := exec.Command("go", "list", "-deps", module+program).Output()
		if err != nil || len(listed) == 0 {
			t.Fatalf("go list %s: %v", program, err)
		}
		for dependency := range strings.FieldsSeq(string(listed)) {
			// The doctor reads salt-cloud's files, which takes no driver.
			if program == "cmd/natron" && dependency == module+"cloud/config" {
				continue
			}
			for _, prefix := range banned {
				if dependency == prefix || strings.HasPrefix(dependency, prefix+"/") {
					t.Errorf("%s links %s", program, dependency)
				}
			}
		}
	}
}

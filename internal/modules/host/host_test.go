package host

import (
	"os"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/value"
)

func TestOnlyTheNamedEntriesChange(t *testing.T) {
	const kept = "# mine\n127.0.0.1   localhost  # as written\n\n"
	path := executiontest.Tree(t, map[string]string{"hosts": kept + "192.0.2.1 db\n192.0.2.2 web # front\n2001:db8:0::1 old\n"}) + "/hosts"
	host := executiontest.New(t, executiontest.Options{Modules: []func() execution.Module{Module}})
	host.Options.Set("hosts.file", value.String(path))
	if warnings := executiontest.Converge(t, host, "host.present", `{name: db, ip: 192.0.2.2}`).Warnings; len(warnings) != 1 {
		t.Errorf("warned %q", warnings)
	}
	executiontest.Converge(t, host, "host.present", `{name: db, ip: [192.0.2.2, 192.0.2.3], clean: true, comment: data}`)
	executiontest.Converge(t, host, "host.absent", `{name: old, ip: "2001:db8::1"}`)
	for _, arguments := range []string{`{name: "a\nb", ip: 192.0.2.1}`, `{name: a, ip: 192.0.2}`, `{name: a}`} {
		if _, err := executiontest.Apply(t, host, "host.present", arguments); err == nil {
			t.Errorf("accepted %s", arguments)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != kept+"192.0.2.2\t\tweb db\t\t# data\n192.0.2.3\t\tdb\t\t# data\n" {
		t.Errorf("got %q", got)
	}
}

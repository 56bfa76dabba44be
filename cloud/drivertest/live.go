package drivertest

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/value"
)

// RunLive runs the suite against a real account, which costs money. It skips unless
// NATRON_LIVE_<DRIVER>_TOKEN is set. NATRON_LIVE_<DRIVER>_SETTINGS, in YAML, is laid over the usual
// settings. The vendors' own variables are not read, so no account is used by accident.
func RunLive(t *testing.T, kind cloud.Kind, usual string) { RunLiveWith(t, kind, usual, "token") }

// RunLiveWith is RunLive for other credentials than a token. Each is a setting, and comes from
// NATRON_LIVE_<DRIVER>_<SETTING>.
func RunLiveWith(t *testing.T, kind cloud.Kind, usual string, credentials ...string) {
	prefix := "NATRON_LIVE_" + strings.ToUpper(kind.Name) + "_"
	settings := value.Merge(Settings(t, usual), Settings(t, cmp.Or(os.Getenv(prefix+"SETTINGS"), "{}")))
	for _, name := range credentials {
		variable := prefix + strings.ToUpper(name)
		if os.Getenv(variable) == "" {
			t.Skipf("set %s to run against a real account", variable)
		}
		settings.Set(name, value.String(os.Getenv(variable)))
	}
	Suite{Kind: kind, Provider: string(value.EncodeYAML(settings)), Env: Environment(t), Live: true}.Run(t)
}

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
func RunLive(t *testing.T, kind cloud.Kind, usual string) {
	prefix := "NATRON_LIVE_" + strings.ToUpper(kind.Name)
	token := os.Getenv(prefix + "_TOKEN")
	if token == "" {
		t.Skipf("set %s_TOKEN to run against a real account", prefix)
	}
	settings := value.Merge(Settings(t, usual), Settings(t, cmp.Or(os.Getenv(prefix+"_SETTINGS"), "{}")))
	settings.Set("token", value.String(token))
	Suite{Kind: kind, Provider: string(value.EncodeYAML(settings)), Env: Environment(t), Live: true}.Run(t)
}

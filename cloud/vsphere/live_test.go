//go:build live

package vsphere_test

import (
	"os"
	"testing"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/vsphere"
	"github.com/natron-fleet/natron/value"
)

// TestLive has no usual settings, since no two vCenters have the same template.
func TestLive(t *testing.T) {
	password := os.Getenv("NATRON_LIVE_VMWARE_PASSWORD")
	if password == "" {
		t.Skip("set NATRON_LIVE_VMWARE_PASSWORD and NATRON_LIVE_VMWARE_SETTINGS to run against a real vCenter")
	}
	settings := drivertest.Settings(t, os.Getenv("NATRON_LIVE_VMWARE_SETTINGS"))
	settings.Set("vcenter_password", value.String(password))
	drivertest.Suite{Kind: vsphere.Kind(), Provider: string(value.EncodeYAML(settings)), Env: drivertest.Environment(t), Live: true}.Run(t)
}

//go:build live

package vsphere_test

import (
	"testing"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/vsphere"
)

// TestLive has no usual settings, since no two vCenters have the same template.
func TestLive(t *testing.T) { drivertest.RunLiveWith(t, vsphere.Kind(), "{}", "vcenter_password") }

// Package drivers lists every cloud driver, for the master and for the doctor's catalogue.
package drivers

import (
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/digitalocean"
	"github.com/natron-fleet/natron/cloud/ec2"
	"github.com/natron-fleet/natron/cloud/local"
	"github.com/natron-fleet/natron/cloud/saltify"
	"github.com/natron-fleet/natron/cloud/scaleway"
	"github.com/natron-fleet/natron/cloud/vsphere"
)

// All returns the table of drivers.
func All() []cloud.Kind {
	return []cloud.Kind{
		digitalocean.Kind(),
		ec2.Kind(),
		local.Kind(),
		saltify.Kind(),
		scaleway.Kind(),
		vsphere.Kind(),
	}
}

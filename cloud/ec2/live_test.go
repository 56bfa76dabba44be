//go:build live

package ec2_test

import (
	"testing"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/ec2"
)

func TestLive(t *testing.T) {
	drivertest.RunLiveWith(t, ec2.Kind(), "{size: t4g.micro, image: al2023-ami-2023*, volumes: [1GB, {size: 1GB, keep: True}], firewall: [22]}", "id", "key")
}

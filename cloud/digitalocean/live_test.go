//go:build live

package digitalocean_test

import (
	"testing"

	"github.com/natron-fleet/natron/cloud/digitalocean"
	"github.com/natron-fleet/natron/cloud/drivertest"
)

func TestLive(t *testing.T) { drivertest.RunLive(t, digitalocean.Kind(), fullProfile) }

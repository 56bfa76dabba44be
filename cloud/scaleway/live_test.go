//go:build live

package scaleway_test

import (
	"testing"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/scaleway"
)

func TestLive(t *testing.T) { drivertest.RunLive(t, scaleway.Kind(), fullProfile) }

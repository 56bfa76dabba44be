package local_test

import (
	"testing"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/local"
)

func TestAPlainFolderPassesTheDriverSuite(t *testing.T) {
	drivertest.Suite{Kind: local.Kind(), Profile: "isolate: False", Env: newEnvironment(t)}.Run(t)
}

func TestAnIsolatedMachinePassesTheDriverSuite(t *testing.T) {
	needIsolation(t)
	drivertest.Suite{Kind: local.Kind(), Env: newEnvironment(t)}.Run(t)
}

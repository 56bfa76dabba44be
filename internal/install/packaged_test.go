package install

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

func TestThePackagesUnitHasEverySettingOfADeployedOne(t *testing.T) {
	packaged := string(testenv.Must(os.ReadFile("../../packaging/systemd/" + unitName)))
	for line := range strings.Lines(fmt.Sprintf(unitText, packagedBinary, Layout{}.ConfigDir(), stopTimeout.Seconds())) {
		testenv.WantText(t, packaged, line)
	}
}

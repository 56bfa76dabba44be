package install

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

func TestOnlyTheMinionsOwnLogIsRotatedHoweverItWasOpened(t *testing.T) {
	for _, c := range []struct {
		name  string
		flags int
	}{{LogFile, os.O_APPEND}, {LogFile, 0}, {"someones.log", os.O_APPEND}} {
		path := filepath.Join(t.TempDir(), c.name)
		log := testenv.Must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|c.flags, 0o600))
		for i := range byte(9) {
			testenv.Must(log.Write(bytes.Repeat([]byte{'0' + i}, logLimit/4)))
			trimLog(log, fmt.Sprint("/proc/self/fd/", log.Fd()))
		}
		log.Close()
		newer := testenv.Must(os.ReadFile(path))
		older, _ := os.ReadFile(path + ".1")
		if c.name != LogFile {
			if len(newer) != 9*logLimit/4 || older != nil {
				t.Errorf("%s was cut to %d bytes", c.name, len(newer))
			}
		} else if len(newer) != logLimit/4 || newer[0] != '8' || len(older) != logLimit || older[0] != '4' {
			t.Errorf("flags %#x: %d and %d bytes", c.flags, len(newer), len(older))
		}
	}
}

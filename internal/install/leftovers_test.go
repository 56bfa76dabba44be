package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestReplacingLeavesOnlyProxiesAndWhatARerunNeeds(t *testing.T) {
	for _, replace := range []bool{false, true} {
		layout := Layout{Home: t.TempDir()}
		dropIns, data := layout.ConfigPath()+".d", layout.DataDir()
		files := []struct {
			dir, name, text string
			stays           bool
		}{
			{dropIns, "roles.conf", "grains: {role: db}", !replace},
			{dropIns, "proxy.conf", "master_proxy: http://proxy:3128", true},
			{layout.ConfigDir(), "grains", "role: db", !replace},
			{data, JoiningPrefix + "00.key", "new", true},
			{data, KeyFile, "old", true},
			{data, "results", "old", false},
		}
		for _, file := range files {
			testenv.Must(0, os.MkdirAll(file.dir, 0o700))
			testenv.Must(0, os.WriteFile(filepath.Join(file.dir, file.name), []byte(file.text), 0o600))
		}
		i := &installation{request: Request{ID: "web1", Replace: replace}, layout: layout, config: value.NewMap()}
		i.record.Binary = filepath.Join(layout.BinDirs()[0], Name)
		testenv.Must(0, i.clearLeftovers())
		for _, file := range files {
			path := filepath.Join(file.dir, file.name)
			if exists(path) != file.stays || exists(path+".replaced") != (!file.stays && file.dir != data) {
				t.Errorf("with replace %v, %s should stay: %v", replace, file.name, file.stays)
			}
		}
	}
}

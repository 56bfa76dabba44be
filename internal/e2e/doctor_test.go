package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestDoctorReportsWithAndWithoutAMaster(t *testing.T) {
	t.Parallel()
	fake := fakedigitalocean.Start(t, fakecloud.Options{})
	m := Start(t, map[string]string{
		"master.d/trees.conf": "file_roots: {base: [states]}\npillar_roots: {}\n",
		"states/web.sls":      "nginx: pkg.installed\n",
		"cloud.providers":     "ocean: {driver: digitalocean, api_root: '" + fake.URL + "', personal_access_token: " + fakedigitalocean.Token + "}\n",
	}, "HTTP_PROXY=http://127.0.0.1:1")
	testenv.WantText(t, m.Run("doctor").Out, "ok [credentials]", "although HTTP_PROXY is set, since loopback is never proxied", "Errors: 0.")

	m.Signal(syscall.SIGTERM)
	m.Write(map[string]string{"states/db.sls": "db:\n  mysql_database.present: []\n"})
	names := func() (all []string) {
		_ = filepath.Walk(m.Dir, func(path string, info os.FileInfo, _ error) error {
			all = append(all, path+info.ModTime().String())
			return nil
		})
		return all
	}
	before := names()
	var report struct {
		Findings []struct {
			Level, Code, File, Advice string
			Line                      int
		}
	}
	if err := json.Unmarshal([]byte(m.Expect(1, "doctor", "--out", "json").Out), &report); err != nil || len(report.Findings) < 2 {
		t.Fatal(report, err)
	}
	first, last := report.Findings[0], report.Findings[len(report.Findings)-1]
	equal(t, "the error", first.Level+" "+first.Code+" "+first.File, "error state-function "+filepath.Join(m.Dir, "states/db.sls"))
	equal(t, "its line", first.Line, 2)
	equal(t, "what was skipped", last.Code, "no-master")
	testenv.WantText(t, last.Advice, "Start natron-master")
	equal(t, "the folder is as it was", slices.Equal(before, names()), true)
	m.Expect(64, "doctor", "/etc/salt")
}

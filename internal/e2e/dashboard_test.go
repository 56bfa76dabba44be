package e2e

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/internal/web/dashboard/dashboardtest"
)

func TestDashboardShowsEachPhaseOfAMapAndWhyOneMachineFailed(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakescaleway.Start(t, realHosts(testhost.OpenSSH))
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{
		"cloud.profiles": "web: {provider: sky, size: DEV1-M, image: debian_trixie, ssh_host_key_check: first-use}\n",
		"fleet.map":      "web:\n- real1\n- real2: {preflight_cmds: ['echo the disk is missing >&2; exit 3']}\n",
	}))
	testenv.WantText(t, m.Expect(1, "dashboard").Err, m.Dir+"/master", "http_port: 8000", "restart natron-master")
	m.Write(map[string]string{"master": dashboardtest.Setting()})
	m.Restart()
	b := dashboardtest.NewBrowser(t)
	b.Open(strings.TrimSpace(m.Run("dashboard").Out))
	b.AwaitText("#timeline", "natron cloud -m")

	m.Expect(1, "cloud", "-m", "fleet.map", "-P", "-y")
	b.AwaitText("#timeline .row", "real1 created", "real2 failed")
	b.AwaitText("#failures", "real2 failed while deploying", "the disk is missing", "natron cloud -d real2")
	b.AwaitText("#machines .row", "real1 created sky DEV1-M amd64")
	b.AwaitText("#minions .row", "real1 web up")
	equal(t, "the bars of the failed create", dashboardtest.Eval[string](b, `[...document.querySelectorAll("#timeline .failed .bar")].map((bar) => bar.classList[1]).join(" ")`),
		"creating requesting waiting_for_ssh broken")
}

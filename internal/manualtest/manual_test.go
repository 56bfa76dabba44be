package manualtest

import (
	"flag"
	"os"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) {
	// Walks mostly wait, so more of them fit side by side than there are CPUs.
	_ = flag.Set("test.parallel", "6")
	os.Exit(testhost.Main(m))
}

// walkOf returns a page's walk, or nil. It starts as root, on a host with the programs installed and none running.
func walkOf(path string) func(terminal) {
	return map[string]func(terminal){
		"README.md":             readme,
		"docs/access.md":        access,
		"docs/backup.md":        backup,
		"docs/cloud.md":         cloud,
		"docs/cluster.md":       cluster,
		"docs/configuration.md": configuration,
		"docs/dashboard.md":     dashboard,
		"docs/deploy.md":        deploy,
		"docs/digitalocean.md":  digitalOcean,
		"docs/doctor.md":        doctor,
		"docs/ec2.md":           ec2,
		"docs/events.md":        events,
		"docs/files.md":         files,
		"docs/first-machine.md": firstMachine,
		"docs/http.md":          httpAPI,
		"docs/jinja.md":         jinja,
		"docs/jobs.md":          jobs,
		"docs/keys.md":          keys,
		"docs/local.md":         local,
		"docs/metrics.md":       metrics,
		"docs/mine.md":          mine,
		"docs/network.md":       network,
		"docs/pillar.md":        pillar,
		"docs/reactor.md":       reactor,
		"docs/runners.md":       runners,
		"docs/salt.md":          salt,
		"docs/scaleway.md":      scaleway,
		"docs/schedule.md":      schedule,
		"docs/security.md":      security,
		"docs/states.md":        states,
		"docs/targeting.md":     targeting,
		"docs/upgrading.md":     upgrading,
		"docs/vsphere.md":       vSphere,
	}[path]
}

func follow(tb testing.TB, p *page) {
	if walk := walkOf(p.path); walk != nil {
		desk := sitDown(tb, p)
		desk.install("/usr/bin")
		walk(desk)
	}
	for _, problem := range p.leftOut() {
		tb.Error(problem)
	}
}

func TestEachPageWorksAsShown(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		t.Run(p.path, func(t *testing.T) {
			t.Parallel()
			follow(t, p)
		})
	}
}

func TestAHostCanHaveASmallDisk(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Setup: "mount -t tmpfs -o size=1m small /usr/local"})
	// Log in to host.Addr, port 22, with host.KeyFile or testhost.Password.
	// The host reaches this process at testhost.Gateway.
	testenv.WantText(t, host.Run(t, "df -h /usr/local"), "1.0M")
}

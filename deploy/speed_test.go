package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// BenchmarkDeploy times fresh hosts from dialling until their minions call the master, beside ssh
// copying the same binary to them.
func BenchmarkDeploy(b *testing.B) {
	client := testenv.NeedTool(b, "ssh")
	for _, c := range []struct {
		kind  testhost.Kind
		user  string
		hosts int
	}{
		{testhost.OpenSSH, "root", 1}, {testhost.OpenSSH, "root", 10}, {testhost.OpenSSH, "ops", 1},
		{testhost.Systemd, "root", 1}, {testhost.Systemd, "root", 10}, {testhost.Busybox, "root", 1},
	} {
		b.Run(fmt.Sprintf("%s-%s-%d", c.kind, c.user, c.hosts), func(b *testing.B) {
			var deploying, copying time.Duration
			for b.Loop() {
				var deploys, copies []func() error
				var machines []*testhost.Host
				for range c.hosts {
					machine, m := testhost.Start(b, testhost.Options{Kind: c.kind}), newMinion(b, "web1", arch.AMD64)
					machines = append(machines, machine)
					deploys = append(deploys, func() error { return deployOnce(b, target(machine, c.user), m) })
					cmd := exec.Command(client, "-F", "none", "-i", machine.KeyFile, "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null",
						c.user+"@"+machine.Addr, "cat >f")
					binary := must(os.Open(testbin.Minion(b, arch.AMD64)))
					cmd.Stdin = binary
					copies = append(copies, func() error { defer binary.Close(); return cmd.Run() })
				}
				copying += timeTogether(b, copies)
				deploying += timeTogether(b, deploys)
				for _, machine := range machines {
					machine.Close()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(deploying.Milliseconds())/float64(b.N), "deploy-ms")
			b.ReportMetric(float64(copying.Milliseconds())/float64(b.N), "ssh-copy-ms")
		})
	}
}

func deployOnce(b *testing.B, to deploy.Target, m *minion) error {
	to.SudoPassword = testhost.Password
	host, err := deploy.Connect(b.Context(), to)
	if err != nil {
		return err
	}
	defer host.Close()
	if _, err = host.Install(b.Context(), m.Minion); err == nil {
		m.awaitCall(b)
	}
	return err
}

func timeTogether(b *testing.B, tasks []func() error) time.Duration {
	began := time.Now()
	var all sync.WaitGroup
	for _, task := range tasks {
		all.Go(func() {
			if err := task(); err != nil {
				b.Error(err)
			}
		})
	}
	all.Wait()
	return time.Since(began)
}

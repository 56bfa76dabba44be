package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

const (
	deployRounds = 5
	// poolSize is how many deploys of one map run at once, unless a setting says otherwise.
	poolSize = 100
)

func measureDeploys(b *testing.B, r *report) {
	ansible, noAnsible := exec.LookPath("ansible-playbook")
	m := e2e.Start(b, e2e.Saltify(nil))
	for _, count := range []int{1, 10} {
		var taken deployTimes
		var playing times
		for range deployRounds {
			hosts := startHosts(b, count)
			taken.record(b, m, hosts)
			if noAnsible == nil {
				play := ansiblePlay(b, ansible, hosts)
				playing.record(func() { runTogether(b, play) })
			}
			closeHosts(hosts)
		}
		deployed := taken.row(fmt.Sprintf("%d at once", count))
		r.add(deployed)
		r.add(timed(deployed.what, taken.deploying).beside("Ansible", playing, taken.deploying, 0))
	}
}

func startHosts(b *testing.B, count int) []*testhost.Host {
	hosts := make([]*testhost.Host, count)
	b.Cleanup(func() { closeHosts(hosts) })
	var booting errgroup.Group
	booting.SetLimit(20)
	for i := range hosts {
		booting.Go(func() (err error) {
			hosts[i], err = testhost.Launch(testhost.Options{})
			return err
		})
	}
	if err := booting.Wait(); err != nil {
		b.Fatal(err)
	}
	return hosts
}

// closeHosts works side by side, since the kernel takes its time over each network interface.
func closeHosts(hosts []*testhost.Host) {
	var closing sync.WaitGroup
	for _, host := range hosts {
		if host != nil {
			closing.Go(host.Close)
		}
	}
	closing.Wait()
}

// deployTimes are those of deploys, and of ssh copying the same binary to the same hosts.
type deployTimes struct{ deploying, copying times }

func (t *deployTimes) row(how string) row {
	return timed("SSH host to answering minion, "+how, t.deploying).beside("ssh copy", t.copying, t.deploying, 1)
}

// record times one round on fresh hosts, and checks every copy and every minion.
func (t *deployTimes) record(b *testing.B, m *e2e.Master, hosts []*testhost.Host) {
	var copying time.Duration
	for pool := range slices.Chunk(hosts, poolSize) {
		copying += timeCopies(b, pool)
	}
	t.copying = append(t.copying, copying)
	var entries, names []string
	for _, host := range hosts {
		entries, names = append(entries, e2e.Entry(host.Name, host)), append(names, host.Name)
	}
	m.Write(map[string]string{"fleet.map": "metal:\n" + strings.Join(entries, "")})
	t.deploying.record(func() { m.Run("cloud", "-m", "fleet.map", "-P", "-y") })
	if answers := strings.Count(m.Run("exec", "-L", strings.Join(names, ","), "test.ping").Out, "True"); answers != len(hosts) {
		b.Fatalf("%d of %d minions answered", answers, len(hosts))
	}
}

// timeCopies removes the copies afterwards, since the hosts' disks are in memory.
func timeCopies(b *testing.B, hosts []*testhost.Host) time.Duration {
	var copying times
	copies := sshCopies(b, testenv.NeedTool(b, "ssh"), hosts)
	copying.record(func() { runTogether(b, copies...) })
	size := testenv.Must(os.Stat(testbin.Minion(b, arch.AMD64))).Size()
	for _, host := range hosts {
		host.Run(b, fmt.Sprintf("[ $(wc -c </root/f) = %d ] && rm /root/f", size))
	}
	return copying[0]
}

func sshCopies(b *testing.B, ssh string, hosts []*testhost.Host) (commands []*exec.Cmd) {
	for _, host := range hosts {
		binary := testenv.Must(os.Open(testbin.Minion(b, arch.AMD64)))
		b.Cleanup(func() { binary.Close() })
		command := exec.CommandContext(b.Context(), ssh, "-F", "none", "-i", host.KeyFile,
			"-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "root@"+host.Addr, "cat >f")
		command.Stdin = binary
		commands = append(commands, command)
	}
	return commands
}

// ansiblePlay copies the minion and runs it once, with the settings that make Ansible quickest.
func ansiblePlay(b *testing.B, ansible string, hosts []*testhost.Host) *exec.Cmd {
	dir, inventory := b.TempDir(), ""
	for _, host := range hosts {
		inventory += fmt.Sprintf("%s ansible_ssh_private_key_file=%q ansible_python_interpreter=/usr/bin/python3\n", host.Addr, host.KeyFile)
	}
	err := mastertest.WriteFiles(dir, map[string]string{
		"inventory": inventory,
		"ansible.cfg": `[defaults]
forks = 10
remote_user = root
host_key_checking = False
[ssh_connection]
pipelining = True
control_path_dir = ` + dir + `
ssh_args = -F none -oControlMaster=auto -oControlPersist=60s -oUserKnownHostsFile=/dev/null
`,
		"play.yml": fmt.Sprintf(`- hosts: all
  gather_facts: false
  tasks:
    - copy: {src: %q, dest: /root/minion, mode: "755"}
    - command: /root/minion --version
`, testbin.Minion(b, arch.AMD64)),
	})
	if err != nil {
		b.Fatal(err)
	}
	command := exec.CommandContext(b.Context(), ansible, "-i", "inventory", "play.yml")
	command.Dir = dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8", "ANSIBLE_CONFIG=" + filepath.Join(dir, "ansible.cfg")}
	return command
}

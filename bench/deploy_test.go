package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

const deployRounds = 5

func measureDeploys(b *testing.B, r *report) {
	ssh := testenv.NeedTool(b, "ssh")
	ansible, noAnsible := exec.LookPath("ansible-playbook")
	m := e2e.Start(b, e2e.Saltify(nil))
	for _, count := range []int{1, 10} {
		var deploying, copying, playing times
		for range deployRounds {
			hosts, entries := make([]*testhost.Host, count), "metal:\n"
			for i := range hosts {
				hosts[i] = testhost.Start(b, testhost.Options{})
				entries += e2e.Entry(hosts[i].Name, hosts[i])
			}
			m.Write(map[string]string{"fleet.map": entries})
			copies := sshCopies(b, ssh, hosts)
			copying.record(func() { runTogether(b, copies...) })
			deploying.record(func() { m.Run("cloud", "-m", "fleet.map", "-P", "-y") })
			if noAnsible == nil {
				play := ansiblePlay(b, ansible, hosts)
				playing.record(func() { runTogether(b, play) })
			}
			for _, host := range hosts {
				m.Exec(host.Name, "test.ping")
				host.Close()
			}
		}
		deployed := timed(fmt.Sprintf("SSH host to answering minion, %d at once", count), deploying)
		r.add(deployed.beside("ssh copy", copying, deploying, 1))
		r.add(deployed.beside("Ansible", playing, deploying, 0))
	}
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

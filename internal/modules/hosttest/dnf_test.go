package hosttest

import (
	"testing"

	"github.com/natron-fleet/natron/internal/testhost"
)

const buildRPMs = `
rpm_of() {
	printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: test\nLicense: MIT\nBuildArch: noarch\n%b\n%%description\n%%files\n' $1 $2 "$3" >/tmp/spec
	rpmbuild --quiet -bb --define '_topdir /tmp/rpm' --define "_rpmdir $PWD" /tmp/spec
}
rpm_of tool 1.0; rpm_of tool 1.5; rpm_of tool 2.0 'Epoch: 1'; rpm_of mailer 1 'Provides: mail-agent'
createrepo_c .; rpm_of loose 3
`

const rpmRepository = "test: {pkgrepo.managed: [humanname: Test packages, baseurl: $URL, gpgcheck: False]}\n"

func bootWithDNF(t *testing.T) *machine {
	t.Helper()
	m := boot(t, testhost.OpenSSH)
	m.publish(buildRPMs)
	m.sh("echo 'os_family: RedHat' >/etc/natron/grains; mkdir -p /etc/dnf/vars; echo 9 >/etc/dnf/vars/releasever; rpm --initdb")
	return m
}

func TestDNFInstallsUpgradesAndRemoves(t *testing.T) {
	m := bootWithDNF(t)
	m.converge(rpmRepository + `
packages: {pkg.installed: [pkgs: [tool: '<2', mail-agent]]}
files: {pkg.installed: [sources: [loose: $URL/noarch/loose-3-1.noarch.rpm]]}
`)
	m.expect("cat /etc/yum.repos.d/test.repo | sed s,$URL,U,", "[test]\nname=Test packages\nbaseurl=U\ngpgcheck=0")
	m.returns("pkg.list_pkgs", `{"loose":"3-1","mailer":"1-1","tool":"1.5-1"}`)
	m.returns("pkg.list_upgrades refresh=False", `{"tool":"1:2.0-1"}`)
	m.converge("tool: {pkg.latest: [refresh: False]}")
	m.returns("pkg.install tool version=1.0", `{"tool":{"new":"1.0-1","old":"1:2.0-1"}}`)
	m.converge("tool: pkg.removed\ntest: pkgrepo.absent")
	m.expect("ls /etc/yum.repos.d; rpm -qa | sort | xargs", "loose-3-1.noarch mailer-1-1.noarch")
}

func TestDNFLocksAndRepositoryFiles(t *testing.T) {
	m := bootWithDNF(t)
	m.sh("mkdir -p /etc/yum.repos.d /var/lib/dnf")
	m.write("/etc/yum.repos.d/all.repo", "[test]\nname = Test packages\nmirrorlist=$URL/a\n  $URL/b\ngpgcheck=no\nenabled=0\n\n[other]\nbaseurl=$URL\nenabled=0\n")
	m.converge(rpmRepository)
	m.expect("sed s,$URL,U, /etc/yum.repos.d/*", "[test]\nname = Test packages\ngpgcheck=no\nenabled=1\nbaseurl=U\n\n[other]\nbaseurl=U\nenabled=0")

	pid := m.holdLock("/root/.rpmdb/.rpm.lock")
	m.fails("tool: {pkg.installed: [lock_timeout: 0.3]}", ".rpm.lock is held by upgrader (pid "+pid+")")
	m.sh("kill " + pid)
	m.outwaits(m.holdLock("/var/lib/dnf/rpmdb_lock.pid"), "tool")
	m.returns("pkg.version tool", `"1:2.0-1"`)
}

//go:build install

package packaging

import (
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

const apt = "apt-get -qy 2>&1 "

// hostWithPackages has the built packages of one format in /old, and the same programs as version 99 in /new.
func hostWithPackages(t *testing.T, format, newer string) host {
	h := startHost(t)
	for _, arch := range map[string][]string{"deb": {"amd64", "all"}, "rpm": {"x86_64", "noarch"}}[format] {
		h.upload(t, "/old", built(t, "*"+arch+"."+format)...)
	}
	h.upload(t, "/new", testenv.Must(filepath.Glob(newer+"/*."+format))...)
	return h
}

// running returns the file that a service runs, which ends in "(deleted)" once that has been replaced.
func running(unit string) string {
	return "readlink /proc/$(systemctl show --value -p MainPID " + unit + ")/exe"
}

func pidOf(unit string) string { return "systemctl show --value -p MainPID " + unit }

func state(unit string) string {
	return "echo $(systemctl is-enabled " + unit + " 2>/dev/null) $(systemctl is-active " + unit + ")"
}

func TestInstalledFromPackages(t *testing.T) {
	t.Parallel()
	newer := t.TempDir()
	shellIn(".").run(t, "sh dist.sh "+newer+" v99.0.0 linux-amd64")
	for name, test := range map[string]func(*testing.T, string){
		"the master's deb runs the main job and keeps its data through upgrade, remove and purge": testMasterDeb,
		"the master's deb keeps to what the administrator has disabled, masked or forbidden":      testAdministratorsChoices,
		"a packaged minion joins, and is upgraded and removed as a package":                       testPackagedMinion,
		"a deployed minion and a packaged one leave each other alone":                             testDeployedMinion,
		"the links act as Salt's commands and conflict with its packages":                         testSaltLinks,
		"the rpms install, upgrade and erase":                                                     testRPMs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newer)
		})
	}
}

func masterFromDebs(t *testing.T, newer string) host {
	master := hostWithPackages(t, "deb", newer)
	master.run(t, apt+"install /old/natron_* /old/natron-master_*")
	return master
}

func testMasterDeb(t *testing.T, newer string) {
	master := masterFromDebs(t, newer)
	master.want(t, state("natron-master")+";"+state("natron-worker"), "enabled active\ndisabled inactive")
	master.want(t, "systemd-analyze verify --man=no natron-master.service natron-worker.service 2>&1", "")
	master.mainJob(t, builtVersion(t), "/srv/salt")
	master.deploy(t, "web2", startHost(t).Host)
	const ping = "natron exec web2 test.ping"

	master.run(t, apt+"install /new/natron_* /new/natron-master_*")
	master.want(t, running("natron-master"), "/usr/bin/natron-master")
	master.await(t, ping)
	master.Reboot(t)
	master.await(t, ping)

	master.run(t, apt+"remove natron-master")
	master.want(t, "pgrep natron-master || systemctl is-active natron-master || true", "inactive")
	master.run(t, apt+"install /new/natron-master_*")
	master.await(t, ping)

	master.wantText(t, apt+"purge natron-master natron", "keeping /etc/natron", "keeping /var/lib/natron")
	master.want(t, "find /usr /etc/systemd /var/lib/systemd -name '*natron*'", "")
	master.run(t, apt+"install /old/natron_* /old/natron-master_*")
	master.await(t, ping)
	master.run(t, "natron cloud -y -d web2")
}

func testAdministratorsChoices(t *testing.T, newer string) {
	h := hostWithPackages(t, "deb", newer)
	const install, untouched = apt + "--reinstall install /new/natron_* /new/natron-master_*", "test ! -e /var/lib/natron; "
	h.run(t, "systemctl mask natron-master; "+install)
	h.want(t, untouched+state("natron-master"), "masked inactive")
	h.run(t, apt+"purge natron-master; systemctl unmask natron-master")

	h.run(t, `printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d; `+install+"; rm /usr/sbin/policy-rc.d")
	h.want(t, untouched+state("natron-master"), "enabled inactive")

	h.run(t, "systemctl disable natron-master; systemctl enable natron-worker; "+install)
	h.want(t, untouched+state("natron-master"), "disabled inactive")
	h.wantText(t, "journalctl -u natron-worker", "a worker runs apart only on a cluster")
	h.run(t, apt+"purge natron-master")
	h.want(t, "find /etc -name '*natron*'", "")
}

func testPackagedMinion(t *testing.T, newer string) {
	master, minion := masterFromDebs(t, newer), hostWithPackages(t, "deb", newer)
	minion.run(t, apt+"install /old/natron-minion_*")
	minion.want(t, state("natron-minion"), "enabled inactive")
	minion.run(t, "echo "+master.run(t, "natron key --token")+" | natron-minion join --id web1 --master "+master.Addr)
	minion.want(t, running("natron-minion")+"; ls /usr/local/bin; ls /usr/bin | grep salt-call || true", "/usr/bin/natron-minion")
	master.wantText(t, "natron exec web1 minion.upgrade", "Already at the master's version")

	// A byte at its end makes another version of it.
	minion.run(t, "cd /usr/bin; systemctl stop natron-minion; echo >>natron-minion; systemctl start natron-minion")
	master.await(t, "natron exec web1 test.ping")
	master.wantFailure(t, "natron exec web1 minion.upgrade", "belongs to the package natron-minion")

	master.wantText(t, "natron exec web1 cmd.run '"+apt+"install /new/natron-minion_*'", "until minion.restart")
	master.wantText(t, "natron exec web1 minion.restart; natron exec web1 minion.upgrade", "Already at the master's version")
	minion.run(t, apt+"--allow-downgrades install /old/natron-minion_*")
	minion.want(t, running("natron-minion"), "/usr/bin/natron-minion")
	minion.Reboot(t)
	master.await(t, "natron exec web1 test.ping")

	master.wantText(t, "natron exec web1 pkg.purge natron-minion", "natron-minion", "old")
	minion.await(t, "! pgrep -x natron-minion")
	minion.want(t, "dpkg --audit; ls /var/lib/natron/minion/minion.key", "/var/lib/natron/minion/minion.key")
	minion.run(t, apt+"install /new/natron-minion_*")
	master.await(t, "natron exec web1 test.ping")
	minion.run(t, "natron-minion uninstall; test ! -e /var/lib/natron/minion; test -x /usr/bin/natron-minion")
	minion.want(t, state("natron-minion"), "disabled inactive")
}

func testDeployedMinion(t *testing.T, newer string) {
	master, minion := masterFromDebs(t, newer), hostWithPackages(t, "deb", newer)
	minion.run(t, "mkdir /etc/natron; printf '%s\n' 'id: by-hand' 'master: "+master.Addr+"' >/etc/natron/minion; "+apt+"install /old/natron-minion_*")
	master.await(t, "natron key -L | grep by-hand")

	master.deploy(t, "web1", minion.Host)
	minion.want(t, running("natron-minion")+"; pgrep -cx natron-minion", "/usr/local/bin/natron-minion\n1")
	pid := minion.run(t, pidOf("natron-minion"))
	minion.wantText(t, apt+"install /new/natron-minion_*", "stays in use")
	for _, removal := range []string{"remove", "purge"} {
		minion.run(t, apt+removal+" natron-minion")
		minion.want(t, pidOf("natron-minion"), pid)
		minion.Reboot(t)
		master.await(t, "natron exec web1 test.ping")
		pid = minion.run(t, pidOf("natron-minion"))
	}

	minion.run(t, apt+"install /new/natron-minion_*")
	master.run(t, "natron cloud -y -d web1")
	minion.await(t, "! pgrep -x natron-minion")
	minion.want(t, "natron-minion --version", "natron-minion "+builtVersion(t))
}

func testSaltLinks(t *testing.T, newer string) {
	h := masterFromDebs(t, newer)
	h.run(t, `mkdir -p /tmp/salt/DEBIAN /tmp/salt/usr/bin; cd /tmp; echo real >salt/usr/bin/salt-call
		printf '%s\n' 'Package: salt-common' 'Version: 3006' 'Architecture: all' 'Maintainer: none' 'Description: stand-in' >salt/DEBIAN/control
		dpkg-deb -b salt; dpkg -i salt.deb /old/natron-minion_*`)
	h.wantFailure(t, "dpkg -i /old/natron-salt-links_*", "natron-salt-links conflicts with salt-common")
	h.wantText(t, "cat /usr/bin/salt-call; "+apt+"install /old/natron-salt-links_*", "real", "Removing salt-common")
	h.wantText(t, "salt-call --local test.echo called; salt-key -L; salt-cloud --list-providers; salt-run jobs.active; salt --help",
		"called", "Accepted Keys", "natron exec TARGET")
	h.wantFailure(t, "dpkg -i /tmp/salt.deb", "conflicts with salt-common")
	// The host is told to leave manual pages out, so they are looked for in the packages.
	h.want(t, "for package in /old/*; do dpkg-deb -x $package /tmp/all; done; cd /tmp/all; find . -xtype l; ls usr/share/zsh/vendor-completions/_salt usr/share/man/man1/salt.1.gz",
		"usr/share/man/man1/salt.1.gz\nusr/share/zsh/vendor-completions/_salt")
}

// testRPMs runs Debian's rpm, which knows of no package that has /bin/sh.
func testRPMs(t *testing.T, newer string) {
	h := hostWithPackages(t, "rpm", newer)
	const rpm = "rpm --force-debian --nodeps 2>&1 "
	h.wantText(t, "rpm -K --nosignature /old/*; rpm -qp --conflicts /old/natron-salt-links*; rpm -qp --requires /old/natron-master*", "digests OK", "salt-master", "/bin/sh")
	h.run(t, rpm+"-i /old/*")
	h.want(t, state("natron-master")+";"+state("natron-worker"), "enabled inactive\ndisabled inactive")
	h.run(t, "systemctl start natron-master")
	h.mainJob(t, builtVersion(t), "/srv/salt")

	h.run(t, rpm+"-U /new/*")
	h.want(t, running("natron-master")+";"+state("natron-master")+"; "+rpm+"-V natron natron-master natron-minion natron-salt-links", "/usr/bin/natron-master\nenabled active")
	h.run(t, rpm+"-e natron natron-master natron-minion natron-salt-links")
	h.want(t, "pgrep natron-master || find /usr /etc/systemd -name '*natron*'; ls /etc/natron/cloud.providers /var/lib/natron/format", "/etc/natron/cloud.providers\n/var/lib/natron/format")
}

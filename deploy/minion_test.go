package deploy_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func sudoers(defaults string) string {
	return "echo 'Defaults " + defaults + "' >/etc/sudoers.d/test\n"
}

func TestEveryLoginMethodWorksWithEveryPrivilege(t *testing.T) {
	type privilege struct{ user, defaults, want string }
	privileges := map[string]privilege{
		"root":                          {"root", "", systemMinion},
		"sudo":                          {"admin", "!use_pty", systemMinion},
		"sudo with password":            {"ops", "!use_pty", systemMinion},
		"use_pty with password":         {"ops", "use_pty", systemMinion},
		"requiretty":                    {"admin", "requiretty,!use_pty", systemMinion},
		"requiretty, use_pty, password": {"ops", "requiretty,use_pty", systemMinion},
		"no sudo":                       {"plain", "", homeMinion("plain")},
	}
	for name, p := range privileges {
		for _, method := range []string{"key", "agent", "password", "keyboard-interactive"} {
			t.Run(name+" by "+method, func(t *testing.T) {
				setup := ""
				if p.defaults != "" {
					setup = sudoers(p.defaults)
				}
				if method == "keyboard-interactive" {
					setup += sshdConfig("PasswordAuthentication no", "KbdInteractiveAuthentication yes")
				}
				machine := start(t, testhost.Options{Setup: setup})
				to := target(machine, p.user)
				switch method {
				case "key":
					to.SudoPassword = testhost.Password
				case "agent":
					to.Signers, to.AgentSocket, to.SudoPassword = nil, serveAgent(t, 0, must(os.ReadFile(machine.KeyFile))), testhost.Password
				default:
					to.Signers, to.Password = nil, testhost.Password
				}
				host := connect(t, to)
				m, _ := install(t, host, "web1")
				expectOutput(t, machine, runningMinions, p.want)

				// A second shell goes through sudo anew. Its input must be the script's alone.
				owner, _, _ := strings.Cut(p.want, " ")
				if got, err := host.Run(t.Context(), deploy.Command{Script: "id -un; cat", Stdin: []byte("in\r\x03\x04put")}); got != owner+"\nin\r\x03\x04put" || err != nil {
					t.Errorf("got %q, %v", got, err)
				}
				if err := host.Uninstall(t.Context(), m.PublicKey); err != nil {
					t.Fatal(err)
				}
				expectOutput(t, machine, runningMinions+";"+natronFiles, "")
			})
		}
	}
}

func TestSudoThatDoesNotWorkFailsOrFallsBackAsAsked(t *testing.T) {
	for name, c := range map[string]struct{ user, password, setup, cause string }{
		"no password":             {"ops", "", "", "a password is required"},
		"wrong password":          {"ops", "wrong-password", "", "refused the password"},
		"wrong with requiretty":   {"ops", "wrong-password", sudoers("requiretty"), "refused the password"},
		"not in sudoers":          {"plain", testhost.Password, "", "not in the sudoers file"},
		"sudo is not on the host": {"admin", "", "rm /usr/bin/sudo", "has no sudo"},
	} {
		t.Run(name, func(t *testing.T) {
			machine := start(t, testhost.Options{Setup: c.setup})
			to := target(machine, c.user)
			to.SudoPassword, to.Sudo = c.password, new(true)
			connectFails(t, to, deploy.ErrPrivilege, c.cause)
			to.Sudo = nil
			_, installed := install(t, connect(t, to), "web1")
			expectWords(t, strings.Join(installed.Notices, "\n"), "not as root", c.cause)
			expectOutput(t, machine, runningMinions+";"+stagedFiles, homeMinion(c.user))
		})
	}
}

func TestSudoIsNotRunForRootOrWhenTurnedOff(t *testing.T) {
	machine := start(t, testhost.Options{Setup: `printf '#!/bin/sh\ntouch /tmp/sudo-ran\n' >/usr/bin/sudo`})
	root, admin := target(machine, "root"), target(machine, "admin")
	root.Sudo, admin.Sudo = new(true), new(false)
	if !connect(t, root).Privileged || connect(t, admin).Privileged {
		t.Error("wrong privileges")
	}
	expectOutput(t, machine, "ls /tmp", "")
}

func TestEachCPUGetsItsOwnBinary(t *testing.T) {
	for _, a := range []arch.Arch{arch.AMD64, arch.ARM64, arch.ARMv7} {
		t.Run(string(a), func(t *testing.T) {
			machine := start(t, testhost.Options{Kind: testhost.Busybox, Arch: string(a)})
			host := connect(t, target(machine))
			m, installed := install(t, host, "box")
			expectOutput(t, machine, "sha256sum </usr/local/bin/natron-minion", minionBinary(t, a).SHA256+"  -")
			expectWords(t, strings.Join(installed.Notices, "\n"), "will not come back after a reboot")

			m.Binary.Arch = "other"
			_, err := host.Install(t.Context(), m.Minion)
			expectError(t, err, nil, "built for other")
			if err := host.Uninstall(t.Context(), m.PublicKey); err != nil {
				t.Fatal(err)
			}
			expectOutput(t, machine, natronFiles+"; ! ps | grep 'natron-minio[n] -c'", "")
		})
	}
}

func TestBareHostNeedsNoGzipPackageManagerOrNetwork(t *testing.T) {
	machine := start(t, testhost.Options{Setup: "rm /usr/bin/gzip /usr/bin/sha256sum /usr/bin/crontab", OnBoot: "mount -t tmpfs -o noexec,ro t /tmp"})
	machine.HoldDpkgLock(t)
	if _, installed := install(t, connect(t, target(machine)), "web1"); installed.Init != "none" {
		t.Errorf("got %+v", installed)
	}
}

func TestMinionIsBackAfterARebootAndGoneAfterUninstall(t *testing.T) {
	for name, c := range map[string]struct {
		kind             testhost.Kind
		user, init, want string
	}{
		"systemd":      {testhost.Systemd, "ops", "systemd", systemMinion},
		"OpenRC":       {testhost.OpenRC, "root", "openrc", systemMinion},
		"user crontab": {testhost.Systemd, "plain", "cron", homeMinion("plain")},
	} {
		t.Run(name, func(t *testing.T) {
			const ownEntry = "0 3 * * * backup"
			machine := start(t, testhost.Options{Kind: c.kind, Setup: "echo '" + ownEntry + "' | crontab -u plain -"})
			eventuallyOutput(t, machine, "pgrep -cx cron", "1")
			to := target(machine, c.user)
			to.SudoPassword = testhost.Password
			install(t, connect(t, to), "web1")
			host := connect(t, to)
			m, installed := install(t, host, "web1")
			if installed.Init != c.init || strings.Contains(strings.Join(installed.Notices, ""), "reboot") {
				t.Errorf("got %+v", installed)
			}
			testenv.Eventually(t, "the log tells of the master", func() bool { return strings.Contains(host.MinionLog(t.Context()), "cannot connect") })
			if c.init != "cron" {
				m.calls.Store(0)
				first := machine.Run(t, "pid=$(pgrep -x natron-minion); kill -9 $pid; echo $pid")
				eventuallyOutput(t, machine, "pgrep -x natron-minion | grep -cvx "+first, "1")
			}

			machine.Reboot(t)
			m.calls.Store(0)
			m.awaitCall(t)
			expectOutput(t, machine, runningMinions, c.want)

			if err := connect(t, to).Uninstall(t.Context(), m.PublicKey); err != nil {
				t.Fatal(err)
			}
			expectOutput(t, machine, natronFiles+"; ! pgrep -af 'natron-minio[n]'; crontab -u plain -l", ownEntry)
		})
	}
}

func TestSecondDeployReplacesIdKeyAndMasterTogether(t *testing.T) {
	machine := start(t, testhost.Options{})
	old, _ := install(t, connect(t, target(machine)), "old")
	binary := machine.Run(t, `cd /etc/natron; mkdir minion.d
		echo 'master: 10.77.0.1:1' >minion.d/master.conf; echo 'id: other' >minion.d/id.conf; echo 'log_level: info' >minion.d/log.conf
		echo stale >/var/lib/natron/minion/cache; stat -c %i /usr/local/bin/natron-minion`)

	host := connect(t, target(machine, "admin"))
	if host.Existing == nil || *host.Existing != (deploy.Identity{ID: "old", PublicKey: old.PublicKey}) {
		t.Errorf("found %+v", host.Existing)
	}
	m, installed := install(t, host, "new")
	expectWords(t, strings.Join(installed.Notices, "\n"), "master.conf.replaced", "id.conf.replaced")
	expectOutput(t, machine, runningMinions+";"+stagedFiles, systemMinion)
	expectOutput(t, machine, "cd /var/lib/natron/minion; test ! -e cache; ls /etc/natron/minion.d/*.conf; grep ^id: /etc/natron/minion; cat minion.key",
		"/etc/natron/minion.d/log.conf\nid: new\n"+string(m.Key))
	// The same file: nothing was uploaded.
	expectOutput(t, machine, "stat -c %i /usr/local/bin/natron-minion", strings.TrimSpace(binary))

	if err := host.Uninstall(t.Context(), old.PublicKey); err != nil {
		t.Fatal(err)
	}
	expectOutput(t, machine, runningMinions, systemMinion)
}

func TestChangedBinaryIsUploadedAgainOverTheRunningOne(t *testing.T) {
	machine := start(t, testhost.Options{})
	install(t, connect(t, target(machine)), "web1")
	for _, damage := range []string{"cp natron-minion new; echo >>new", "touch new; chmod +x new"} {
		machine.Run(t, "cd /usr/local/bin; "+damage+"; mv new natron-minion; touch .natron-minion.4000000")
		m, _ := install(t, connect(t, target(machine)), "web1")
		expectOutput(t, machine, runningMinions+";"+stagedFiles+"; sha256sum </usr/local/bin/natron-minion", systemMinion+"\n"+m.Binary.SHA256+"  -")
	}
}

func TestMinionSetUpByHandIsReported(t *testing.T) {
	machine := start(t, testhost.Options{Setup: `mkdir -p -m 700 /etc/natron /var/lib/natron/minion
		printf 'master: m\nid: "by hand"\n' >/etc/natron/minion; touch /var/lib/natron/minion/minion.key`})
	if found := connect(t, target(machine, "admin")).Existing; found == nil || *found != (deploy.Identity{ID: "by hand"}) {
		t.Errorf("found %+v", found)
	}
}

func TestOnlyOneLayoutHoldsAMinion(t *testing.T) {
	machine := start(t, testhost.Options{})
	asUser := target(machine, "ops")
	withSudo := asUser
	withSudo.SudoPassword = testhost.Password

	first, _ := install(t, connect(t, asUser), "web1")
	if err := connect(t, withSudo).Uninstall(t.Context(), first.PublicKey); err != nil {
		t.Fatal(err)
	}
	expectOutput(t, machine, runningMinions+";"+natronFiles, "")

	install(t, connect(t, asUser), "earlier")
	install(t, connect(t, target(machine, "plain")), "web1")
	m, _ := install(t, connect(t, withSudo), "web1")
	expectOutput(t, machine, runningMinions+"; find /home -name '*natron*'; ! grep -r /home /var/spool/cron", systemMinion)

	host := connect(t, asUser)
	_, err := host.Install(t.Context(), newMinion(t, "web2", arch.AMD64).Minion)
	expectError(t, err, deploy.ErrPrivilege, "whole system", "sudo_password")
	expectError(t, host.Uninstall(t.Context(), m.PublicKey), deploy.ErrPrivilege, "whole system")
	expectOutput(t, machine, runningMinions, systemMinion)
}

func TestHomeOnlyTouchesNothingOutsideTheHome(t *testing.T) {
	machine := start(t, testhost.Options{Kind: testhost.Systemd, Setup: `usermod -m -d "/home/it's \$odd" admin`})
	to := target(machine, "admin")
	to.HomeOnly = true
	install(t, connect(t, to), "folder1")
	to.Users = []string{"root"}
	host := connect(t, to)
	m, _ := install(t, host, "folder2")
	expectOutput(t, machine, "pgrep -cx natron-minion; ls /var/spool/cron/crontabs; ("+natronFiles+") | sed '/^.home/d; /^.root/d'", "2")
	if err := host.Uninstall(t.Context(), m.PublicKey); err != nil {
		t.Fatal(err)
	}
	eventuallyOutput(t, machine, "find /root -name '*natron*'; pgrep -cx natron-minion", "1")
}

func TestMastersAndSaltsFilesSurviveInstallAndUninstall(t *testing.T) {
	const others = "/etc/natron/master /etc/salt/minion /var/lib/natron/master/ca"
	machine := start(t, testhost.Options{Setup: "for f in " + others + "; do mkdir -p ${f%/*}; echo $f >$f; done"})
	host := connect(t, target(machine))
	if err := host.Uninstall(t.Context(), "UNONE"); err != nil {
		t.Fatal(err)
	}
	install(t, host, "web1")
	expectError(t, func() error {
		_, err := machine.Try("su plain -c '/usr/local/bin/natron-minion uninstall'")
		return err
	}(), nil, "as root")
	expectOutput(t, machine, "/usr/local/bin/natron-minion uninstall", "Removed the minion in /etc/natron")
	expectOutput(t, machine, runningMinions+"; echo $(find /etc/natron /etc/salt /var/lib/natron -type f -exec cat {} +)", others)
}

func TestUnusableBinFolderIsPassedOver(t *testing.T) {
	for _, options := range []string{"noexec", "ro", "size=1m"} {
		t.Run(options, func(t *testing.T) {
			machine := start(t, testhost.Options{OnBoot: "mount -t tmpfs -o " + options + " t /usr/local"})
			host := connect(t, target(machine, "admin"))
			m, installed := install(t, host, "web1")
			expectWords(t, strings.Join(installed.Notices, "\n"), "the minion is in /opt/natron/bin")
			expectOutput(t, machine, runningMinions+";"+stagedFiles, "root /opt/natron/bin/natron-minion -c /etc/natron")
			if err := host.Uninstall(t.Context(), m.PublicKey); err != nil {
				t.Fatal(err)
			}
			expectOutput(t, machine, natronFiles, "")
		})
	}
}

func TestNoRoomForTheBinaryFailsPlainly(t *testing.T) {
	machine := start(t, testhost.Options{OnBoot: "mkdir /home/plain/.local; mount -t tmpfs -o size=1m t /home/plain/.local"})
	_, err := connect(t, target(machine, "plain")).Install(t.Context(), newMinion(t, "web1", arch.AMD64).Minion)
	expectError(t, err, deploy.ErrCommandFailed, "/home/plain/.local/bin", "No space left on device", "MiB")
	expectOutput(t, machine, natronFiles, "")
}

func TestFailedInstallLeavesTheOldMinionRunning(t *testing.T) {
	machine := start(t, testhost.Options{OnBoot: "mkdir /var/lib/natron; mount -t tmpfs -o size=64k t /var/lib/natron"})
	host := connect(t, target(machine, "admin"))
	old, _ := install(t, host, "old")
	const state = "pgrep -x natron-minion; cat /etc/natron/minion /var/lib/natron/minion/minion.key;" + stagedFiles
	before := strings.TrimSpace(machine.Run(t, state))
	expectWords(t, before, string(old.Key))

	m := newMinion(t, "new", arch.AMD64).Minion
	damaged, unparsable := m, m
	damaged.Binary.SHA256 = strings.Repeat("0", 64)
	unparsable.Config = []byte("- a list")
	for _, c := range []struct {
		minion        deploy.Minion
		before, cause string
	}{
		{damaged, "", "binary is damaged"},
		{unparsable, "", "must be a mapping"},
		{m, "cat /dev/zero >/var/lib/natron/filler || true", "no space left on device"},
	} {
		machine.Run(t, c.before)
		_, err := host.Install(t.Context(), c.minion)
		expectError(t, err, deploy.ErrCommandFailed, c.cause)
		if text := err.Error(); strings.Contains(text, string(m.Key)) || strings.Contains(text, "trap ") || len(text) > 1500 {
			t.Errorf("the error says too much: %s", text)
		}
		expectOutput(t, machine, state, before)
	}
}

func TestMinionThatExitsAtOnceIsQuoted(t *testing.T) {
	host := connect(t, target(start(t, testhost.Options{})))
	m := newMinion(t, "web1", arch.AMD64).Minion
	m.Config = []byte("master: 'a:b:c d'")
	_, err := host.Install(t.Context(), m)
	expectError(t, err, deploy.ErrCommandFailed, "did not start", "master: expected HOST")
}

func TestInstallsAtOnceLeaveOneWholeMinion(t *testing.T) {
	for _, kind := range []testhost.Kind{testhost.OpenSSH, testhost.Systemd} {
		t.Run(string(kind), func(t *testing.T) {
			machine := start(t, testhost.Options{Kind: kind})
			minions := map[string]*minion{}
			var installs sync.WaitGroup
			for i := range 4 {
				host, m := connect(t, target(machine)), newMinion(t, fmt.Sprint("web", i), arch.AMD64)
				minions[m.ID] = m
				installs.Go(func() {
					if _, err := host.Install(t.Context(), m.Minion); err != nil {
						t.Error(err)
					}
				})
			}
			installs.Wait()
			winner := minions[connect(t, target(machine)).Existing.ID]
			winner.calls.Store(0)
			winner.awaitCall(t)
			expectOutput(t, machine, runningMinions+";"+stagedFiles+"; cat /var/lib/natron/minion/minion.key", systemMinion+"\n"+string(winner.Key))
		})
	}
}

func TestSecretsAreInNoArgumentOrOpenFile(t *testing.T) {
	// Every program that the deploy can start is wrapped, and notes the arguments of all processes.
	const spy = `mkdir /real; touch /seen; chmod 666 /seen; cp /usr/bin/cat /usr/bin/dash /real
		for tool in sudo gzip cat chmod mkdir rm mv mkfifo uname id printf echo env crontab; do
			[ -e /real/$tool ] || cp -p /usr/bin/$tool /real
			rm /usr/bin/$tool
			printf '#!/real/dash\n/real/cat /proc/[0-9]*/cmdline >>/seen 2>&-\nexec /real/%s "$@"\n' $tool >/usr/bin/$tool
			/bin/perl -e 'chmod 0755, $ARGV[0]' /usr/bin/$tool
		done`
	machine := start(t, testhost.Options{Setup: sudoers("requiretty,logfile=/seen")})
	machine.Run(t, spy)
	to := target(machine, "ops")
	to.Signers, to.Password = nil, testhost.Password
	host := connect(t, to)
	m := newMinion(t, "web1", arch.AMD64)
	m.Config = append(m.Config, "grains: {token: marked-grain}\n"...)
	if _, err := host.Install(t.Context(), m.Minion); err != nil {
		t.Fatal(err)
	}
	_, err := host.Run(t.Context(), deploy.Command{
		Script: "cat /dev/null # marked-script\nstat -c %a $0; echo $TOKEN " + testhost.Password + "; exit 3", Env: map[string]string{"TOKEN": "marked-env"},
	})
	expectError(t, err, deploy.ErrCommandFailed, "status 3", "600 | *** ***")

	seen := machine.Run(t, "/real/cat /seen")
	expectWords(t, seen, "gzip", "natron_line", "COMMAND=")
	// The request is base64, in which its opening looks like this.
	for _, secret := range []string{testhost.Password, string(m.Key), "marked-", "eyJpZCI6"} {
		if strings.Contains(seen, secret) {
			t.Errorf("%s was in a process's arguments or sudo's log", secret)
		}
	}
	expectOutput(t, machine, "stat -c %a /etc/natron/minion /var/lib/natron/minion /var/lib/natron/minion/minion.key;"+stagedFiles, "600\n700\n600")
}

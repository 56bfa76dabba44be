package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestUpgradeRollsBackABadBinaryAndKeepsAGoodOneOnEveryKindOfHost(t *testing.T) {
	t.Parallel()
	const crash, hang = "echo out of cheese >&2; exit 1", "echo stuck >&2; exec sleep 600"
	for name, c := range map[string]struct {
		options            testhost.Options
		cpu                arch.Arch
		user, script, says string
	}{
		"systemd":      {testhost.Options{Kind: testhost.Systemd}, arch.AMD64, "root", hang, "did not reconnect within 2s. It said:\nstuck"},
		"OpenRC":       {testhost.Options{Kind: testhost.OpenRC}, arch.AMD64, "root", crash, "ended before it had reconnected. It said:\nout of cheese"},
		"user":         {testhost.Options{}, arch.AMD64, "plain", crash, "out of cheese"},
		"ARM, no init": {testhost.Options{Kind: testhost.Busybox, Arch: "armv7"}, arch.ARMv7, "root", hang, "did not reconnect"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, c.options, c.user, builtMinion(t, c.cpu, ""), nil)
			r.expect(r.run("minion.upgrade"), true, "Already at the master's version")

			r.offer(badMinion(c.script))
			r.expect(r.run("minion.upgrade", "timeout=1"), false, "rolled back to", c.says)
			r.settlesOn(r.deployed)

			next := builtMinion(t, c.cpu, "next")
			r.offer(next)
			r.expect(r.run("minion.upgrade"), true, "'changed': True")
			r.settlesOn(next)
			r.expect(r.run("minion.upgrade"), true, "Already")
			equal(t, "start events", r.starts(), 1)

			r.expect(r.run("minion.restart"), true, "Restarted")
			r.settlesOn(next)
			equal(t, "start events", r.starts(), 2)

			r.host.Run(t, "kill -9 $(grep -slx natron-minion /proc/[0-9]*/comm | cut -d/ -f3)")
			testenv.Eventually(t, "the minion is back after a crash", func() bool { return r.starts() == 3 })
		})
	}
}

func TestUpgradeThatCannotBeTrustedOrStoredChangesNothing(t *testing.T) {
	t.Parallel()
	r := startRig(t, testhost.Options{Setup: "mount -t tmpfs -o size=64m small /usr/local"}, "root", builtMinion(t, arch.AMD64, ""), nil)
	r.host.Run(t, "head -c 42M /dev/zero >/usr/local/filler")

	r.offer(builtMinion(t, arch.AMD64, "next"))
	r.expect(r.run("minion.upgrade", "test=true"), true, "Would ", "'changed': False")
	r.expect(r.run("minion.upgrade"), false, "nothing was changed", "no space left")

	damaged := badMinion("")
	damaged.SHA256 = r.deployed.SHA256[1:] + "0"
	r.offer(damaged)
	r.expect(r.run("minion.upgrade"), false, "damaged")

	r.offer(packQuickly(arch.AMD64, []byte("not a program")))
	r.expect(r.run("minion.upgrade"), false, "does not run here", "exec format error")

	r.offer(badMinion(""))
	slow := r.start("cmd.run", "touch /busy; until test -e /done; do sleep 0.1; done")
	r.await("test -e /busy")
	r.expect(r.run("minion.upgrade", "wait=0"), false, "other jobs still ran", "(cmd.run)")
	r.host.Run(t, "touch /done")
	r.expect(slow(), true)

	r.host.Run(t, "rm /usr/local/filler; echo 'a: [' >>/etc/natron/minion")
	r.offer(builtMinion(t, arch.AMD64, "next"))
	r.expect(r.run("minion.upgrade"), false, "cannot read this configuration", "/etc/natron/minion")
	r.expect(r.run("minion.restart"), false, "could not start again")

	r.settlesOn(r.deployed)
	equal(t, "connections", r.host.Run(t, "grep -cw connected /var/lib/natron/minion/minion.log"), "1\n")
}

func TestPowerCutInTheMiddleOfAnUpgradeBootsTheOldBinaryWhichReportsIt(t *testing.T) {
	t.Parallel()
	r := startRig(t, testhost.Options{Kind: testhost.Systemd}, "root", builtMinion(t, arch.AMD64, ""), nil)
	r.offer(badMinion("touch /on-trial; exec sleep 600"))
	upgrade := r.start("minion.upgrade", "timeout=600")
	r.await("test -e /on-trial")
	r.host.Reboot(t)
	r.expect(upgrade(), false, "rolled back", "the host went down")
	r.settlesOn(r.deployed)
}

// watchedFile calls a function before each read.
type watchedFile struct {
	io.ReaderAt
	before func(offset int64)
}

func (f watchedFile) ReadAt(into []byte, offset int64) (int, error) {
	f.before(offset)
	return f.ReaderAt.ReadAt(into, offset)
}

func TestUpgradeResumesItsDownloadAfterAMasterRestartAndWaitsForOtherJobs(t *testing.T) {
	t.Parallel()
	r := startRig(t, testhost.Options{}, "root", builtMinion(t, arch.AMD64, ""), nil)
	next, halfway, restarted, fromTheStart := builtMinion(t, arch.AMD64, "next"), make(chan struct{}), make(chan struct{}), make(chan struct{}, 10)
	pause := sync.OnceFunc(func() { close(halfway) })
	next.Gzip = io.NewSectionReader(watchedFile{next.Gzip, func(offset int64) {
		if offset == 0 {
			fromTheStart <- struct{}{}
		} else if offset > next.Size/2 {
			pause()
			<-restarted
		}
	}}, 0, next.Gzip.Size())
	r.offer(next)
	slow := r.start("cmd.run", "until test -e /usr/local/bin/.natron-minion.trial-*/natron-minion; do sleep 0.1; done; sleep 1; echo finished")
	upgrade := r.start("minion.upgrade")
	<-halfway
	port := r.port()
	r.stopMaster()
	close(restarted)
	r.startMaster(port)
	r.expect(upgrade(), true, "'changed': True")
	r.expect(slow(), true, "finished")
	r.settlesOn(next)
	equal(t, "reads of the first piece", len(fromTheStart), 1)
}

func TestJobThatRestartsItsOwnMinionStillAnswers(t *testing.T) {
	t.Parallel()
	const watching = `/etc/natron/minion.d/a.conf: {file.managed: [contents: 'log_level: info', makedirs: True]}
natron-minion: {service.running: [watch: [file: /etc/natron/minion.d/a.conf]]}
later: {cmd.run: [name: echo the last state]}
`
	for kind, command := range map[testhost.Kind]string{testhost.Systemd: "systemctl restart natron-minion", testhost.OpenRC: "rc-service natron-minion restart"} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			r := startRig(t, testhost.Options{Kind: kind}, "root", builtMinion(t, arch.AMD64, ""), map[string]string{"states/own.sls": watching})
			for i, c := range [][3]string{
				{"service.restart", "natron-minion", "True"},
				{"cmd.run", command + "; echo more; touch /went-on", "The minion is stopping, as `"},
				{"state.apply", "own", "the last state"},
			} {
				r.expect(r.run(c[0], c[1]), true, c[2])
				testenv.Eventually(t, "the minion is back after "+c[0], func() bool { return r.starts() == i+2 && r.run("test.ping").Succeeded() })
				r.await("! pgrep -f 'natron-minion restar[t]'")
			}
			r.await("test -e /went-on")
		})
	}
}

func TestStoppedMinionLetsJobsEndTakesNoMoreAndReportsThoseItKills(t *testing.T) {
	t.Parallel()
	r := startRig(t, testhost.Options{}, "root", builtMinion(t, arch.AMD64, ""), nil)
	short, long := r.start("cmd.run", "touch /a; until test -e /done; do sleep 0.1; done; echo finished"), r.start("cmd.run", "touch /b; sleep 600")
	r.await("test -e /a -a -e /b")
	r.host.Run(t, "pkill -x natron-minion")
	testenv.Eventually(t, "a new job is not taken", func() bool { return !r.run("test.ping").Succeeded() })
	r.host.Run(t, "touch /done")
	r.expect(short(), true, "finished")
	r.expect(long(), false, "the job was killed, since the minion was told to stop")
	r.await("! pgrep -f 'natron-minio[n]' && ! pgrep -fx 'sleep 600'")
}

func TestMinionOutsideTheRangeOfProtocolsSaysSoAndCanBeMovedIntoIt(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	future := testenv.Must(os.ReadFile(linkAs(t, filepath.Join(t.TempDir(), "minion"), "minion", "v9.0.0", "3-4")))
	r := startRig(t, testhost.Options{}, "root", packQuickly(arch.AMD64, future), nil)
	const says = "the minion web1 runs Natron v9.0.0 (protocol 4), which is too new for the master's"
	r.expect(r.run("test.ping"), false, says, "(protocol 2)", "natron exec web1 minion.upgrade")
	testenv.WantText(t, r.host.Run(t, "cat /var/lib/natron/minion/minion.log"), says)
	r.offer(builtMinion(t, arch.AMD64, ""))
	r.expect(r.run("minion.upgrade"), true, "'from': 'v9.0.0'")
	r.expect(r.run("test.ping"), true)
}

func TestAMinionThatIsTooOldIsNamedInResultsAndBothLogs(t *testing.T) {
	testhost.Need(t)
	bin, dir := t.TempDir(), t.TempDir()
	testenv.Must(0, os.Symlink(testbin.CLI(t), filepath.Join(bin, "natron")))
	linkAs(t, filepath.Join(bin, "natron-master"), "master", "v2.0.0", "2-2")
	t.Setenv("NATRON_TEST_BIN", bin)
	m := Start(t, map[string]string{"master": "auto_accept: True\n"})
	testenv.Must(0, mastertest.WriteFiles(dir, map[string]string{"minion": "id: old\nroot_dir: .\nmaster: 127.0.0.1:" + busPort(m)}))
	minion := exec.Command(linkAs(t, filepath.Join(bin, "minion"), "minion", "v1.0.0", "1-1"), "-c", dir)
	log := testenv.Must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	minion.Stderr = log
	testenv.Must(0, minion.Start())
	defer func() { _, _ = minion.Process.Kill(), minion.Wait() }()

	const says = "the minion old runs Natron v1.0.0 (protocol 1), which is too old for the master's v2.0.0 (protocol 2)"
	for where, read := range map[string]func() string{
		"the master's log": m.Log,
		"the minion's log": func() string { return string(testenv.Must(os.ReadFile(log.Name()))) },
		"the result":       func() string { return m.Try("exec", "-t", "1", "old", "test.ping").Out },
	} {
		testenv.Eventually(t, where+" has the cause", func() bool { return strings.Contains(read(), says) })
	}
}

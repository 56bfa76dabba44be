package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

const fileRounds = 3

// fileBench is a master whose bench.sls copies $DIR/states/source to $DIR/out, with one minion.
type fileBench struct {
	*e2e.Master
	b      *testing.B
	minion e2e.PlainMinion
}

func startFileBench(b *testing.B, function string) fileBench {
	m := startMaster(b)
	m.Write(map[string]string{"states/bench.sls": "$DIR/out:\n  " + function + ":\n    - source: salt://source\n"})
	return fileBench{Master: m, b: b, minion: m.AddPlainMinion("m1", nil)}
}

// shell runs a line in the master's folder. It must succeed.
func (f fileBench) shell(line string) {
	f.b.Helper()
	command := exec.CommandContext(f.b.Context(), "sh", "-c", line)
	command.Dir = f.Dir
	runTogether(f.b, command)
}

// time starts each first run with no copy and no cache, and has diff judge what it leaves.
func (f fileBench) time(apply applier, rounds int) (t stateTimes) {
	if apply == nil {
		return t
	}
	var output string
	for range rounds {
		testenv.Must(0, os.RemoveAll(filepath.Join(f.minion.Dir, "var/lib/natron/cache")))
		f.shell("rm -rf out salt/var && sync -f .")
		t.first.record(func() { output = apply() })
		checkResults(f.b, output, 1, 1)
		t.unchanged.record(func() { output = apply() })
		checkResults(f.b, output, 1, 0)
		f.shell("diff -r states/source out")
	}
	return t
}

// timeLocalCopy is the least that either run could take: a copy that reaches the disk, and a comparison.
func (f fileBench) timeLocalCopy() (t stateTimes) {
	for range fileRounds {
		f.shell("rm -rf out && sync -f .")
		t.first.record(func() { f.shell("cp -r --reflink=never states/source out && sync -f out") })
		t.unchanged.record(func() { f.shell("diff -r states/source out") })
	}
	return t
}

// report times Natron beside a local copy, and returns Natron's times.
func (f fileBench) report(r *report, what string) stateTimes {
	// The master hashes a file anew for each job until it is two seconds old.
	settled := time.After(2100 * time.Millisecond)
	local := f.timeLocalCopy()
	<-settled
	natron := f.time(natronApplier(f.Master), fileRounds)
	r.add(timed(what+", first run", natron.first).beside("cp and sync", local.first, natron.first, 0))
	r.add(timed(what+", unchanged", natron.unchanged).beside("diff", local.unchanged, natron.unchanged, 0))
	return natron
}

func measureTrees(b *testing.B, r *report) {
	const filesInFolder, fileSize = 50, 2 << 10
	for _, c := range []struct{ count, saltRuns int }{{500, 1}, {5000, 0}} {
		f := startFileBench(b, "file.recurse")
		for i := range c.count {
			writeRandom(filepath.Join(f.Dir, "states/source", fmt.Sprint(i/filesInFolder), fmt.Sprint(i)), fileSize)
		}
		what := fmt.Sprintf("file.recurse of %d files", c.count)
		natron := f.report(r, what)
		if salt := f.time(saltApplier(b, f.Master), c.saltRuns); len(salt.first) > 0 {
			r.add(timed(what+", first run", natron.first).beside("Salt", salt.first, natron.first, 0))
			r.add(timed(what+", unchanged", natron.unchanged).beside("Salt", salt.unchanged, natron.unchanged, 0))
		}
	}
}

func measureLargeFiles(b *testing.B, r *report) {
	ssh, host := testenv.NeedTool(b, "ssh"), testhost.Start(b, testhost.Options{})
	for _, megabytes := range []int64{50, 500} {
		f := startFileBench(b, "file.managed")
		writeRandom(filepath.Join(f.Dir, "states/source"), megabytes*1e6)
		var sending times
		for range fileRounds {
			sending.record(func() {
				f.shell(fmt.Sprintf(`test "$(%s -F none -i %s -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null root@%s wc -c <states/source)" = %d`,
					ssh, host.KeyFile, host.Addr, megabytes*1e6))
			})
		}
		what := fmt.Sprintf("A file of %d MB", megabytes)
		natron := f.report(r, what)
		r.add(timed(what+", first run", natron.first).beside("ssh, storing nothing", sending, natron.first, 0))
		r.add(row{what: what + ", peak RSS", natron: fmt.Sprintf("master %.0f MiB, minion %.0f", peakMiB(f.Pid()), peakMiB(f.minion.Pid))})
		f.shell("rm out states/source")
	}
}

func writeRandom(path string, size int64) {
	testenv.Must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	file := testenv.Must(os.Create(path))
	testenv.Must(io.CopyN(file, rand.Reader, size))
	testenv.Must(0, file.Close())
}

// peakMiB is the most memory that a process has had since its start.
func peakMiB(pid int) (kibibytes float64) {
	testenv.Must(fmt.Sscan(procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM"), &kibibytes))
	return kibibytes / 1024
}

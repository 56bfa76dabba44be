package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/arch/embedded"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// settle is longer than the quiet spell after which a minion gives memory back.
const settle = 8 * time.Second

func measureMachine(b *testing.B, r *report) {
	file := testenv.Must(os.Create(filepath.Join(b.TempDir(), "synced")))
	defer file.Close()
	var syncing times
	for range 101 {
		testenv.Must(file.Write(make([]byte, 4096)))
		syncing.record(func() { testenv.Must(file, file.Sync()) })
	}
	r.note("%d x %s, %s. Load at the start: %s. An fsync of 4 KiB takes %s.", runtime.NumCPU(), procField("/proc/cpuinfo", "model name"),
		runtime.Version(), strings.Fields(string(testenv.Must(os.ReadFile("/proc/loadavg"))))[0], syncing)
}

func measureSizes(b *testing.B, r *report) {
	for _, cpu := range []arch.Arch{arch.AMD64, arch.ARM64, arch.ARMv7} {
		minion, err := embedded.Minion(cpu)
		if err != nil {
			b.Fatal(err)
		}
		raw, wire := float64(minion.Size)/1e6, float64(minion.Gzip.Size())/1e6
		r.add(row{what: fmt.Sprintf("Minion for %s on the wire", cpu), natron: fmt.Sprintf("%.2f MB (%.1f unpacked)", wire, raw), goal: "5 MB", met: wire <= 5})
	}
}

func measureMemory(b *testing.B, r *report) {
	m := startMaster(b)
	var starting times
	for range 5 {
		m.Signal(syscall.SIGTERM)
		starting.record(m.Restart)
	}
	r.add(timed("Master's restart", starting))
	time.Sleep(settle)
	r.add(memory("Idle master, no minions", fmt.Sprint(m.Pid()), 50))

	addMinions(m, 1, 1)
	pid := value.Text(m.Exec("m1", "grains.get", "pid"))
	time.Sleep(settle)
	r.add(memory("Idle minion", pid, 12))
	writeStates(m, 100)
	checkResults(b, natronApplier(m)(), 100, 100)
	time.Sleep(settle)
	r.add(memory("Idle minion, after 100 states", pid, 12))
}

// memory gives a process's RSS, and the part of that which is not pages of its executable.
func memory(what, pid string, goal float64) row {
	mebibytes := func(field string) float64 {
		var kibibytes float64
		testenv.Must(fmt.Sscan(procField("/proc/"+pid+"/status", field), &kibibytes))
		return kibibytes / 1024
	}
	all := mebibytes("VmRSS")
	return row{what: what, natron: fmt.Sprintf("%.1f MiB (%.1f anonymous)", all, mebibytes("RssAnon")), goal: fmt.Sprintf("%g MiB", goal), met: all <= goal}
}

func procField(path, name string) string {
	for line := range strings.Lines(string(testenv.Must(os.ReadFile(path)))) {
		if key, text, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(text)
		}
	}
	return "unknown"
}

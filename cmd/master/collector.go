package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	largeHeap = 128 << 20
	// Go lets the heap grow to twice what is live. A large one is mostly connections, which stay, so
	// that would double the cost of each minion. On a small one, collecting more often would only cost time.
	usualGrowth, largeHeapGrowth = 100, 25
)

// quietAllocation is less than a master allocates between two looks while it serves a large fleet a job.
const quietAllocation = 4 << 20

// fitCollector runs for as long as the process, unless GOGC is set.
func fitCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples, growth := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}, usualGrowth
	var lastLook, lastSweep uint64
	for range time.Tick(2 * time.Second) {
		metrics.Read(samples)
		live, allocated, wanted := samples[0].Value.Uint64(), samples[1].Value.Uint64(), usualGrowth
		if live > largeHeap {
			wanted = largeHeapGrowth
		}
		if wanted != growth {
			growth = wanted
			debug.SetGCPercent(growth)
		}
		// Collecting a large heap takes seconds of CPU, which are better spent between jobs than during the next.
		if live > largeHeap && allocated-lastLook < quietAllocation && allocated-lastSweep > live/4 {
			lastSweep = allocated
			debug.FreeOSMemory()
		}
		lastLook = allocated
	}
}

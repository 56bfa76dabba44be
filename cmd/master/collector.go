package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	largeHeap = 128 << 20
	// quietAllocation is less than a master allocates between two looks while it serves a large fleet a job.
	quietAllocation = 4 << 20
)

// collectWhenQuiet runs for as long as the process. Go lets the heap grow to twice what is live, which would
// double the cost of each idle minion. Collecting more often instead would take the CPU from a returning fleet.
func collectWhenQuiet() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var lastLook, lastSweep uint64
	for range time.Tick(2 * time.Second) {
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if live > largeHeap && allocated-lastLook < quietAllocation && allocated-lastSweep > live/4 {
			lastSweep = allocated
			// Pools are emptied only by a second collection, and stacks only halved by each.
			runtime.GC()
			debug.FreeOSMemory()
		}
		lastLook = allocated
	}
}

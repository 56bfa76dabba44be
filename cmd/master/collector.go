package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	largeHeap = 128 << 20
	// Go lets the heap grow to twice what is live, and a large one, which is mostly connections, never gets all of
	// that back. Much less growth than this takes the CPU from a returning fleet.
	usualGrowth, largeHeapGrowth = 100, 50
	// quietAllocation is less than a master allocates between two looks while it serves a large fleet a job.
	quietAllocation = 4 << 20
)

// fitCollector runs for as long as the process, unless GOGC is set. It collects a large heap between jobs.
func fitCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var (
		lastLook, lastSweep uint64
		large               bool
	)
	for range time.Tick(2 * time.Second) {
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if large != (live > largeHeap) {
			if large = !large; large {
				debug.SetGCPercent(largeHeapGrowth)
			} else {
				debug.SetGCPercent(usualGrowth)
			}
		}
		if large && allocated-lastLook < quietAllocation && allocated-lastSweep > live/4 {
			lastSweep = allocated
			// Pools are emptied only by a second collection, and stacks only halved by each.
			runtime.GC()
			debug.FreeOSMemory()
		}
		lastLook = allocated
	}
}

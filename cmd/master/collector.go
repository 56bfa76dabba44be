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
	quietAllocation, lookInterval = 512 << 10, 250 * time.Millisecond
	// idleTime is how long a master is quiet before it gives memory back, which the next job must fault in again.
	idleTime = 2 * time.Second
)

// fitCollector runs for as long as the process, unless GOGC is set. It collects a large heap between jobs.
func fitCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	for range time.Tick(idleTime) {
		if readHeap().live > largeHeap {
			debug.SetGCPercent(largeHeapGrowth)
			tendLargeHeap()
			debug.SetGCPercent(usualGrowth)
		}
	}
}

// tendLargeHeap returns once the heap is no longer large.
func tendLargeHeap() {
	var last, lastFreed heap
	for lastBusy := time.Now(); ; time.Sleep(lookInterval) {
		now := readHeap()
		switch {
		case now.live <= largeHeap:
			return
		case now.allocated-last.allocated > quietAllocation:
			lastBusy = time.Now()
		case now.held > now.live+now.live/4:
			runtime.GC()
		case time.Since(lastBusy) > idleTime && now.allocated-lastFreed.allocated > now.live/4:
			// Pools are emptied only by a second collection, and stacks only halved by each.
			runtime.GC()
			debug.FreeOSMemory()
			lastFreed = now
		}
		last = readHeap()
	}
}

// heap is in bytes: what the last collection found live, that and the garbage since, and all that was ever allocated.
type heap struct{ live, held, allocated uint64 }

func readHeap() heap {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return heap{samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()}
}

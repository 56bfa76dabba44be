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

// fitCollector runs for as long as the process, unless GOGC is set.
func fitCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live, growth := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, usualGrowth
	for range time.Tick(2 * time.Second) {
		wanted := usualGrowth
		if metrics.Read(live); live[0].Value.Uint64() > largeHeap {
			wanted = largeHeapGrowth
		}
		if wanted != growth {
			growth = wanted
			debug.SetGCPercent(growth)
		}
	}
}

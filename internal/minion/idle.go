package minion

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
)

// maxCPUs bounds the threads and caches that Go keeps for each CPU. Commands still get every CPU.
const maxCPUs = 4

// spareCPUs keeps the process to one CPU unless it is busy. With more, each message wakes
// another thread, which costs more than answering it does.
func spareCPUs() (busy func(bool)) {
	most := min(runtime.GOMAXPROCS(1), maxCPUs)
	return func(busy bool) {
		if busy {
			runtime.GOMAXPROCS(most)
		} else {
			runtime.GOMAXPROCS(1)
		}
	}
}

// giveMemoryBack returns free heap to the system, and lets go of the binary's pages. Most were read once, at
// the start or by a job. They stay in the kernel's cache while there is room, and are mapped again on use.
func giveMemoryBack() {
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without it, the pages are kept.
	clean := cleanMappings(string(mappings))
	debug.FreeOSMemory()
	for _, span := range clean {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, span.start, span.end-span.start, syscall.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings picks the read-only mappings of files that hold no page of their own, as one that a
// loader has relocated would. Dropping those loses nothing.
func cleanMappings(smaps string) (clean []mapping) {
	var last mapping
	readOnly := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			from, to, _ := strings.Cut(fields[0], "-")
			start, startErr := strconv.ParseUint(from, 16, 0)
			end, endErr := strconv.ParseUint(to, 16, 0)
			last = mapping{uintptr(start), uintptr(end)}
			readOnly = startErr == nil && endErr == nil && (fields[1] == "r-xp" || fields[1] == "r--p") && len(fields) > 5 && strings.HasPrefix(fields[5], "/")
		case readOnly && len(fields) == 3 && (fields[0] == "Anonymous:" || fields[0] == "Swap:") && fields[1] != "0":
			readOnly = false
		case readOnly && len(fields) > 0 && fields[0] == "VmFlags:":
			clean = append(clean, last)
		}
	}
	return clean
}

//go:build soak

package soak

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/testenv"
)

const sampleInterval = 3 * time.Second

// tracing has the runtime list its goroutines at each interval, and the live heap after each collection.
func tracing() string {
	return fmt.Sprintf("GODEBUG=gctrace=1,scheddetail=1,schedtrace=%d", sampleInterval.Milliseconds())
}

var (
	// Status 6 is a goroutine that has ended, and is kept for reuse.
	liveGoroutine = regexp.MustCompile(`^ +G\d+: status=[^6]`)
	collection    = regexp.MustCompile(`^gc \d+ @.* \d+->\d+->(\d+) MB`)
	anonymous     = regexp.MustCompile(`RssAnon:\s+(\d+)`)
)

// gauge follows one process.
type gauge struct {
	name, logFile string
	pid           int
	// heapAllowance is in MiB. Resident memory may grow by twice that, as the collector lets the heap double.
	heapAllowance float64

	resident, descriptors []float64
}

type figure struct {
	what      string
	samples   []float64
	allowance float64
}

func (g *gauge) sample() error {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.pid))
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.pid))
	size := anonymous.FindSubmatch(status)
	if err != nil || size == nil {
		return fmt.Errorf("%s has ended", g.name)
	}
	g.resident = append(g.resident, testenv.Must(strconv.ParseFloat(string(size[1]), 64))/1024)
	g.descriptors = append(g.descriptors, float64(len(open)))
	return nil
}

func (g *gauge) figures() []figure {
	log := testenv.Must(os.Open(g.logFile))
	defer log.Close()
	var (
		goroutines, heap []float64
		live             float64
	)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		switch line := lines.Text(); {
		case strings.HasPrefix(line, "SCHED "):
			goroutines, heap = append(goroutines, 0), append(heap, live)
		case liveGoroutine.MatchString(line) && len(goroutines) > 0:
			goroutines[len(goroutines)-1]++
		case collection.MatchString(line):
			live = testenv.Must(strconv.ParseFloat(collection.FindStringSubmatch(line)[1], 64))
		}
	}
	return []figure{
		{"live heap, MiB", heap, g.heapAllowance},
		{"resident memory less the program, MiB", g.resident, 2 * g.heapAllowance},
		{"goroutines", goroutines, 5},
		{"file descriptors", g.descriptors, 4},
	}
}

// Package status reports the time, the load, the memory and the processes.
package status

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("status.uptime", "Says how long the machine has been running.", uptime),
		execution.Define("status.loadavg", "Returns the load over 1, 5 and 15 minutes.", loadAverage),
		execution.Define("status.meminfo", "Returns the kernel's figures for memory.", memory),
		execution.Define("status.diskusage", "Returns the total and available bytes of paths, or of the file systems of some types.", diskUsage),
		execution.Define("status.pid", "Returns the ids of the processes whose command line matches a regular expression, one a line.", processIDs),
		execution.Define("status.nproc", "Returns the number of processors.", processors),
		execution.Define("status.version", "Returns the kernel's version line.", version),
		execution.Define("status.time", "Returns the local time in a strftime format.", now),
	}}
}

// numbers reads the first few words of a file.
func numbers(path string, count int) ([]float64, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	words := strings.Fields(string(content))
	if len(words) < count {
		return nil, fmt.Errorf("%s has fewer than %d numbers", path, count)
	}
	read := make([]float64, count)
	for i := range read {
		if read[i], err = strconv.ParseFloat(words[i], 64); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return read, nil
}

func uptime(ctx context.Context, _ *execution.Host, _ struct{}) (value.Value, error) {
	read, err := numbers("/proc/uptime", 1)
	if err != nil {
		return nil, err
	}
	const day = 24 * 60 * 60
	seconds := int64(read[0])
	since := time.Now().UTC().Add(-time.Duration(seconds) * time.Second)
	result := lookup.Texts("since_iso", since.Format("2006-01-02T15:04:05.000000"), "time", fmt.Sprintf("%d:%d", seconds%day/3600, seconds%3600/60))
	result.Set("seconds", value.Int(seconds))
	result.Set("since_t", value.Int(since.Unix()))
	result.Set("days", value.Int(seconds/day))
	// As in Salt, a host with no who gives no count.
	if logins, err := process.Output(ctx, "who"); err == nil {
		result.Set("users", value.Int(len(slices.Collect(strings.Lines(logins)))))
	}
	return result, nil
}

func loadAverage(context.Context, *execution.Host, struct{}) (value.Value, error) {
	read, err := numbers("/proc/loadavg", 3)
	if err != nil {
		return nil, err
	}
	result := value.NewMap()
	for i, name := range []string{"1-min", "5-min", "15-min"} {
		result.Set(name, value.Float(read[i]))
	}
	return result, nil
}

func memory(context.Context, *execution.Host, struct{}) (value.Value, error) {
	content, err := os.ReadFile("/proc/meminfo")
	result := value.NewMap()
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) >= 2 {
			figure := lookup.Texts("value", words[1])
			if len(words) > 2 {
				figure.Set("unit", value.String(words[2]))
			}
			result.Set(strings.TrimSuffix(words[0], ":"), figure)
		}
	}
	return result, err
}

func processors(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	return lookup.Row(host.Grains(), value.String("num_cpus")), nil
}

func version(context.Context, *execution.Host, struct{}) (value.Value, error) {
	content, err := os.ReadFile("/proc/version")
	return value.String(strings.TrimSpace(string(content))), err
}

func now(ctx context.Context, host *execution.Host, p struct {
	Format string `salt:"format"`
}) (value.Value, error) {
	vars := lookup.Texts("format", cmp.Or(p.Format, "%A, %d. %B %Y %I:%M%p"))
	text, err := render.Standalone(ctx, "strftime", "{{ None | strftime(format) }}", vars, host.Table)
	return value.String(text), err
}

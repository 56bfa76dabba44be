package status

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/value"
)

// diskUsage takes paths and globs for types of file system. With neither, it means all that are mounted.
func diskUsage(_ context.Context, _ *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	var paths, types []string
	for _, arg := range p.Args {
		if text := value.Text(arg); strings.HasPrefix(text, "/") {
			paths = append(paths, text)
		} else {
			types = append(types, text)
		}
	}
	mounts, err := os.ReadFile("/proc/mounts")
	for line := range strings.Lines(string(mounts)) {
		f := strings.Fields(line)
		if len(f) > 2 && (len(p.Args) == 0 || slices.ContainsFunc(types, func(pattern string) bool { return glob.Match(pattern, f[2]) })) {
			paths = append(paths, strings.ReplaceAll(f[1], `\040`, " "))
		}
	}
	usage := value.NewMap()
	for _, path := range paths {
		var stats syscall.Statfs_t
		if syscall.Statfs(path, &stats) == nil {
			block := value.Int(stats.Frsize)
			usage.Branch(path).Set("available", value.Int(stats.Bavail)*block)
			usage.Branch(path).Set("total", value.Int(stats.Blocks)*block)
		}
	}
	return usage, err
}

func processIDs(_ context.Context, _ *execution.Host, p struct {
	Pattern string `salt:"sig"`
}) (value.Value, error) {
	if p.Pattern == "" {
		return nil, errors.New("needs a regular expression for a command line")
	}
	pattern, err := pyregexp.Compile(p.Pattern, 0)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	var found []string
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err != nil || pid == os.Getpid() {
			continue
		}
		// A process may end meanwhile.
		command, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if match, err := pattern.Search(strings.TrimSpace(strings.ReplaceAll(string(command), "\x00", " "))); err != nil {
			return nil, err
		} else if match != nil {
			found = append(found, entry.Name())
		}
	}
	return value.String(strings.Join(found, "\n")), err
}

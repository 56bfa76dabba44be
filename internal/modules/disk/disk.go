// Package disk reports how full the file systems are, from df, which every system has.
package disk

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("disk.usage", "Returns the size and use of each file system, by mount point.", usage),
		execution.Define("disk.inodeusage", "Returns the use of inodes on each file system.", inodeUsage),
		execution.Define("disk.percent", "Says how full each file system is, or one.", percent),
	}}
}

type flags struct {
	Flags string `salt:"args"`
}

// df returns the columns of each row under the given names, by mount point.
func (f flags) df(ctx context.Context, unit string, names ...string) (*value.Map, error) {
	if strings.Trim(f.Flags, "alkP") != "" {
		return nil, fmt.Errorf("args takes only df's flags a and l, not %q", f.Flags)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // a dead network file system never answers
	defer cancel()
	// One mount that cannot be read makes df fail, though it lists the others.
	ran, err := process.Run(ctx, process.Command{Argv: []string{"df", "-P" + unit + f.Flags}})
	if err != nil {
		return nil, fmt.Errorf("df: %w", err)
	}
	// The device and the mount point may hold spaces.
	row := regexp.MustCompile(`^(.+?) +([\d-]+) +([\d-]+) +([\d-]+) +(\d+%|-) +(/.*)$`)
	mounts := value.NewMap()
	for _, line := range strings.Split(ran.Stdout, "\n") {
		if columns := row.FindStringSubmatch(line); columns != nil {
			mount := lookup.Texts("filesystem", columns[1])
			for i, name := range names {
				mount.Set(name, value.String(columns[2+i]))
			}
			mounts.Set(columns[6], mount)
		}
	}
	if mounts.Len() == 0 {
		return nil, fmt.Errorf("df listed no file system: %s", ran.Stderr)
	}
	return mounts, nil
}

func (f flags) blocks(ctx context.Context) (*value.Map, error) {
	return f.df(ctx, "k", "1K-blocks", "used", "available", "capacity")
}

func usage(ctx context.Context, _ *execution.Host, p flags) (value.Value, error) {
	return p.blocks(ctx)
}

func inodeUsage(ctx context.Context, _ *execution.Host, p flags) (value.Value, error) {
	return p.df(ctx, "i", "inodes", "used", "free", "use")
}

func percent(ctx context.Context, _ *execution.Host, p struct {
	Mount string `salt:"args"`
}) (value.Value, error) {
	mounts, err := flags{}.blocks(ctx)
	if err != nil {
		return nil, err
	}
	for _, mount := range mounts.Entries() {
		mount.Value, _ = value.Traverse(mount.Value, "capacity", "")
		if mount.KeyText() == p.Mount {
			return mount.Value, nil
		}
		mounts.SetEntry(mount)
	}
	if p.Mount != "" {
		return nil, fmt.Errorf("nothing is mounted at %s", p.Mount)
	}
	return mounts, nil
}

package slsutil

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

type treePath struct {
	Path string `salt:"path"`
	Env  string `salt:"saltenv"`
}

func (p treePath) stat(ctx context.Context, host *execution.Host) (file execution.File, found bool, err error) {
	if !fs.ValidPath(path.Clean(p.Path)) {
		return file, false, nil
	}
	if file, err = host.Files.Stat(ctx, cmp.Or(p.Env, "base"), path.Clean(p.Path)); errors.Is(err, fs.ErrNotExist) {
		return file, false, nil
	}
	return file, err == nil, err
}

func exists(files, folders bool) func(context.Context, *execution.Host, treePath) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, p treePath) (value.Value, error) {
		file, found, err := p.stat(ctx, host)
		return value.Bool(found && (folders && file.Mode.IsDir() || files && !file.Mode.IsDir())), err
	}
}

func findUp(ctx context.Context, host *execution.Host, p struct {
	Start string   `salt:"startpath"`
	Names []string `salt:"filenames"`
	Env   string   `salt:"saltenv"`
}) (value.Value, error) {
	for folder := path.Clean(p.Start); ; folder = path.Dir(folder) {
		for _, name := range p.Names {
			candidate := treePath{path.Join(folder, name), p.Env}
			if _, found, err := candidate.stat(ctx, host); err != nil || found {
				return value.String(candidate.Path), err
			}
		}
		if folder == path.Dir(folder) {
			return nil, fmt.Errorf("the state tree has no %s in or above %s", strings.Join(p.Names, " or "), p.Start)
		}
	}
}

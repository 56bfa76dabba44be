package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// Found is an SLS file, by its dotted name and its path.
type Found struct{ Name, Path string }

// FindSLS returns the files that an SLS name or a glob of names means, sorted by name. Of a.sls and
// a/init.sls, the first wins.
func FindSLS(ctx context.Context, files execution.Files, env, name string) ([]Found, error) {
	name = strings.ReplaceAll(name, "/", ".")
	prefix := strings.ReplaceAll(glob.Prefix(name), ".", "/")
	if len(prefix) < len(name) {
		return globSLS(ctx, files, env, name, strings.TrimSuffix(prefix[:strings.LastIndexByte(prefix, '/')+1], "/"))
	}
	if !fs.ValidPath(prefix) {
		return nil, nil
	}
	for _, candidate := range []string{prefix + ".sls", prefix + "/init.sls"} {
		if file, err := files.Stat(ctx, env, candidate); err == nil && !file.Mode.IsDir() {
			return []Found{{name, candidate}}, nil
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, nil
}

func globSLS(ctx context.Context, files execution.Files, env, pattern, folder string) ([]Found, error) {
	listed, err := files.List(ctx, env, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []Found
	for _, file := range listed {
		// A dot elsewhere in the path would be read back as a slash, so no name means that file.
		if stem, ok := strings.CutSuffix(file.Path, ".sls"); ok && !file.Mode.IsDir() && !strings.Contains(stem, ".") {
			if name := slsName(file.Path); glob.Match(pattern, name) {
				found = append(found, Found{name, file.Path})
			}
		}
	}
	sort.SliceStable(found, func(i, j int) bool { return found[i].Name < found[j].Name })
	return slices.CompactFunc(found, func(a, b Found) bool { return a.Name == b.Name }), nil
}

func slsName(file string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(file, ".sls"), "/init"), "/", ".")
}

// Read returns the normalized text of a file of the file server. If there is none, the error wraps fs.ErrNotExist.
func Read(ctx context.Context, files execution.Files, env, name string) (string, error) {
	file, err := stat(ctx, files, env, name)
	if err != nil {
		return "", err
	}
	saved, err := fetch(ctx, files, env, file)
	return plaintext.Normalize(saved), err
}

func stat(ctx context.Context, files execution.Files, env, name string) (execution.File, error) {
	file, err := files.Stat(ctx, env, path.Clean(name))
	switch {
	case err != nil:
		return file, err
	case file.Mode.IsDir():
		return file, fmt.Errorf("%s is a folder: %w", name, fs.ErrNotExist)
	case file.Size > value.MaxFileSize:
		return file, fmt.Errorf("%s is larger than the limit of 16 MiB", name)
	}
	return file, nil
}

func fetch(ctx context.Context, files execution.Files, env string, file execution.File) (string, error) {
	local, err := files.Fetch(ctx, env, file)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(local[0])
	return string(content), err
}

package reaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// source is the text of a reactor file. Its name is a path, or one within the environment env.
type source struct{ name, env, text string }

// read returns the files that a reference means now, in name order.
func (s *Settings) read(ctx context.Context, tree execution.Files, reference Reference) (sources []source, problems []error) {
	fail := func(err error) {
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("there is no reactor file %s", reference.Text)
		}
		problems = append(problems, value.Errorf(reference.Pos, "%v", err))
	}
	if url, ok := strings.CutPrefix(reference.Text, "salt://"); ok {
		name, env, _ := strings.Cut(url, "?saltenv=")
		env = cmp.Or(env, "base")
		text, err := render.Read(ctx, tree, env, name)
		if err != nil {
			fail(err)
			return nil, problems
		}
		return []source{{name, env, text}}, nil
	}
	paths, err := expand(s.master.Dir, reference.Text)
	if err != nil {
		fail(err)
	}
	for _, path := range paths {
		if text, err := readFile(path); err != nil {
			fail(err)
		} else {
			sources = append(sources, source{path, "base", text})
		}
	}
	return sources, problems
}

func expand(dir, pattern string) ([]string, error) {
	if !glob.IsPattern(pattern) {
		path, err := settings.Path(dir, pattern)
		if err != nil {
			return nil, err
		}
		return []string{path}, nil
	}
	paths, err := settings.Glob(dir, pattern)
	if err == nil && len(paths) == 0 {
		err = fs.ErrNotExist
	}
	return paths, err
}

func readFile(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a file; for those in a folder, write FOLDER/*.sls", path)
	}
	return plaintext.ReadFile(path)
}

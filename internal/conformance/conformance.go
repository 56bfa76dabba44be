// Package conformance checks Natron against cases that hold the results Salt gave.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Case is one thing to check.
type Case struct {
	Name string
	// Check may change the working directory, so cases run one at a time.
	Check func(ctx context.Context) error
}

// Find returns every case of a known kind in a folder shaped like testdata/salt, and names the
// entries of any other kind.
func Find(dir string) (cases []Case, unknown []string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		var found []Case
		switch path := filepath.Join(dir, entry.Name()); entry.Name() {
		case "cloud-config":
			found, err = eachFolder(path, checkCloudCase)
		case "states":
			found, err = eachFolder(path, checkStateCase)
		case "reactor":
			found, err = eachFolder(path, checkReactorCase)
		case "targeting.json":
			found = []Case{{entry.Name(), func(ctx context.Context) error { return checkTargeting(ctx, path) }}}
		case "cli-args.json":
			found, err = commandLines(path)
		case ".gitattributes":
		default:
			unknown = append(unknown, entry.Name())
		}
		if err != nil {
			return nil, nil, err
		}
		cases = append(cases, found...)
	}
	return cases, unknown, nil
}

func eachFolder(dir string, check func(ctx context.Context, dir string) error) ([]Case, error) {
	entries, err := os.ReadDir(dir)
	var cases []Case
	for _, entry := range entries {
		if entry.IsDir() {
			cases = append(cases, Case{
				Name:  filepath.Base(dir) + "/" + entry.Name(),
				Check: func(ctx context.Context) error { return check(ctx, filepath.Join(dir, entry.Name())) },
			})
		}
	}
	return cases, err
}

// inCopy runs a function in a scratch copy of a folder, as the working directory.
func inCopy(dir string, run func(dir string) error) error {
	scratch, err := os.MkdirTemp("", "natron-case-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := os.CopyFS(scratch, os.DirFS(dir)); err != nil {
		return fmt.Errorf("copying the case: %w", err)
	}
	back, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.Chdir(scratch); err != nil {
		return err
	}
	return errors.Join(run(scratch), os.Chdir(back))
}

package file

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/render"
)

type files = map[string]string

// scene is a host and a folder to manage, which arguments call $R.
type scene struct {
	*testing.T
	host *execution.Host
	root string
}

func newScene(t *testing.T, present, served files) scene {
	host := executiontest.New(t, executiontest.Options{
		Files: served, Pillar: "{key: secret, nothing: null, data: {b: 1}}", Modules: []func() execution.Module{Module},
	})
	host.Render = render.Template
	return scene{t, host, executiontest.Tree(t, present)}
}

func (s scene) fill(text string) string { return strings.ReplaceAll(text, "$R", s.root) }

func (s scene) apply(function, arguments string) (execution.Outcome, error) {
	return executiontest.Apply(s, s.host, function, s.fill(arguments))
}

// converge also checks that the dry run leaves the folder as it was.
func (s scene) converge(function, arguments string) execution.Outcome {
	s.Helper()
	before := s.listing(true)
	s.host.Test = true
	_, _ = s.apply(function, arguments)
	if after := s.listing(true); after != before {
		s.Errorf("the dry run changed %s to %s", before, after)
	}
	return executiontest.Converge(s, s.host, function, s.fill(arguments))
}

// listing gives each path as NAME=CONTENT, NAME/ or NAME>TARGET.
func (s scene) listing(withModes bool) string {
	var all []string
	s.must(filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == s.root {
			return err
		}
		item := path[len(s.root)+1:]
		if target, err := os.Readlink(path); err == nil {
			item += ">" + target
		} else if entry.IsDir() {
			item += "/"
		} else if entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			item += "=" + string(content)
		}
		if info, _ := entry.Info(); withModes && entry.Type() != fs.ModeSymlink {
			item += fmt.Sprintf(":%o", info.Mode().Perm())
		}
		all = append(all, item)
		return nil
	}))
	return strings.Join(all, " ")
}

func (s scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

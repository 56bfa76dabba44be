package statecases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/natron-fleet/natron/value"
)

type expectedRun struct {
	ExitCode int `json:"exit_code"`
	States   []struct {
		Key     string
		Result  *bool
		Changed bool
	}
	Files map[string]file
}

type file struct {
	Content, Mode, Link string
	Dir                 bool
}

func (c Case) checkApply(ctx context.Context, call Caller) error {
	root, err := os.MkdirTemp("", "natron-case-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	if err := create(root, c.spec.Setup); err != nil {
		return err
	}
	for i, run := range c.spec.Runs {
		pillar := value.Merge(mapping(c.spec.Pillar), mapping(run.Pillar))
		pillar.Set("root", value.String(root))
		words := c.words(pillar)
		if run.Test {
			words = append(words, "test=True")
		}
		result, code, err := call(ctx, c, c.spec.Function, words)
		if err != nil {
			return fmt.Errorf("run %s: %w", run.Name, err)
		}
		want := c.expected.Runs[i]
		if code != want.ExitCode {
			err = fmt.Errorf("return code %d, want %d", code, want.ExitCode)
		}
		if err := errors.Join(err, want.compareStates(result, root, run.Test), want.compareFiles(root)); err != nil {
			return fmt.Errorf("run %s: %w\nresult: %s", run.Name, err, value.EncodeYAML(result))
		}
	}
	return nil
}

func create(root string, files map[string]file) error {
	for name, f := range files {
		path := filepath.Join(root, name)
		mode, err := strconv.ParseUint(f.Mode, 8, 9)
		if err != nil || f.Dir || !filepath.IsLocal(name) {
			return fmt.Errorf("setup: %s must be a file inside the folder, with an octal mode", name)
		}
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(f.Content), 0o600), os.Chmod(path, fs.FileMode(mode))); err != nil {
			return err
		}
	}
	return nil
}

// compareStates leaves out changes in a dry run, which Salt fills unevenly.
func (want expectedRun) compareStates(result value.Value, root string, dry bool) error {
	describe := func(key string, result *bool, changed bool) string {
		verdict := "None"
		if result != nil {
			verdict = strconv.FormatBool(*result)
		}
		return fmt.Sprintf("%s result=%s changed=%t", key, verdict, changed && !dry)
	}
	results, _ := result.(*value.Map)
	got := make([]string, results.Len())
	for e := range results.All() {
		var ended struct {
			Number  int        `salt:"__run_num__"`
			Result  *bool      `salt:"result"`
			Changes *value.Map `salt:"changes"`
		}
		fields, _ := e.Value.(*value.Map)
		if err := value.Decode(fields, &ended); err != nil || ended.Number < 0 || ended.Number >= len(got) {
			return fmt.Errorf("%s is not a numbered state result", e.KeyText())
		}
		got[ended.Number] = describe(strings.ReplaceAll(e.KeyText(), root, "$ROOT"), ended.Result, ended.Changes.Len() > 0)
	}
	var wanted []string
	for _, s := range want.States {
		wanted = append(wanted, describe(s.Key, s.Result, s.Changed))
	}
	if !slices.Equal(got, wanted) {
		return fmt.Errorf("states:\n  %s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(wanted, "\n  "))
	}
	return nil
}

func (want expectedRun) compareFiles(root string) error {
	got := map[string]file{}
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != root {
			got[path[len(root)+1:]], err = describeFile(path, info, root)
		}
		return err
	})
	differences := []error{err}
	either := maps.Clone(got)
	maps.Copy(either, want.Files)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		if got[name] != want.Files[name] {
			differences = append(differences, fmt.Errorf("file %s is %#v, want %#v", name, got[name], want.Files[name]))
		}
	}
	return errors.Join(differences...)
}

func describeFile(path string, info fs.FileInfo, root string) (file, error) {
	if info.Mode()&fs.ModeSymlink != 0 {
		link, err := os.Readlink(path)
		return file{Link: strings.ReplaceAll(link, root, "$ROOT")}, err
	}
	f := file{Dir: info.IsDir(), Mode: fmt.Sprintf("%04o", info.Sys().(*syscall.Stat_t).Mode&0o7777)}
	if f.Dir {
		return f, nil
	}
	content, err := os.ReadFile(path)
	f.Content = strings.ReplaceAll(string(content), root, "$ROOT")
	return f, err
}

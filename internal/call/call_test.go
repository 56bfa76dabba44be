package call_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/call"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
)

func TestOutputAndExitCodesAreSaltCalls(t *testing.T) {
	dir := executiontest.Tree(t, map[string]string{
		"minion":          "root_dir: data\nid: box\nfile_client: local\nstate_output: terse\npillar_roots: {base: [pillar], dev: [dev]}",
		"states/main.sls": "a: {test.fail_without_changes: [comment: \"{{ pillar.word }} {{ grains.id }}\"]}",
		"states/file.sls": "/no/such/file: {file.managed: [template: jinja, contents: '{% raw %}{{ 1 // divisor }}{% endraw %}', divisor: 1]}",
		"pillar/top.sls":  "base: {'*': [words]}", "pillar/words.sls": "word: hello",
		"dev/top.sls": "dev: {'*': [words]}", "dev/words.sls": "word: trial",
	})
	t.Chdir(dir)
	for _, c := range []struct {
		line, stdout, stderr string
		code                 int
	}{
		{line: "test.ping", stdout: "local:\n    True\n"},
		{line: "test.false", stdout: "local:\n    False\n"},
		{line: "test.arg 1 a=[2] --output json --out-indent -1", stdout: `{"local": {"args": [1], "kwargs": {"a": [2]}}}`},
		{line: "test.arg a=1 b=2 c=3 d=4 --no-parse a,b --no-parse c --out json --out-indent -1", stdout: `{"a": "1", "b": "2", "c": "3", "d": 4}`},
		{line: "-g --id other --out json", stdout: `"id": "other"`},
		{line: "test.retcode 7", code: 1},
		{line: "test.retcode 7 --retcode-passthrough", code: 7},
		{line: "test.retcode 256 --retcode-passthrough", code: 1},
		{line: "test.pnig", stderr: `'test.pnig' is not available; did you mean "test.ping"?`, code: 255},
		{line: "test.exception", stderr: "Test Exception", code: 1},
		{line: "", stderr: "give a function", code: 64},
		{line: "--nonsense test.ping", stderr: "unknown flag", code: 64},
		{line: "--help", stdout: "--retcode-passthrough"},
		{line: "--file-root states state.apply main", stdout: "Result: Failed - Started", code: 1},
		{line: "--file-root states state.apply main pillarenv=base --state-output full --retcode-passthrough", stdout: "Comment: hello box\n", code: 2},
		{line: "--file-root states state.apply main pillarenv=dev --out yaml", stdout: "comment: trial box\n", code: 1},
		{line: "--file-root states state.apply file test=True", stdout: "'divisor' is an invalid keyword argument"},
		{line: "--file-root states state.apply absent", stdout: "local:\n    Data failed to compile:\n", code: 1},
		{line: "--file-root states state.apply main tset=True", stderr: `did you mean "test"?`, code: 1},
		{line: "--pillar-root pilar state.apply main", stderr: "no such file", code: 1},
	} {
		var stdout, stderr strings.Builder
		code := call.Main(append([]string{"-c", dir}, strings.Fields(c.line)...), &stdout, &stderr)
		if code != c.code || !strings.Contains(stdout.String(), c.stdout) || !strings.Contains(stderr.String(), c.stderr) || c.stderr == "" && stderr.Len() > 0 {
			t.Errorf("%s: exit code %d\n%s%s", c.line, code, &stdout, &stderr)
		}
	}
}

func TestOutFileTakesTheOutput(t *testing.T) {
	dir := t.TempDir()
	var said strings.Builder
	code := call.Main([]string{"-c", dir, "--local", "--out-file", filepath.Join(dir, "out"), "test.ping"}, &said, &said)
	if content, err := os.ReadFile(filepath.Join(dir, "out")); code != 0 || said.Len() > 0 || string(content) != "local:\n    True\n" {
		t.Errorf("exit code %d, said %q, wrote %q, %v", code, &said, content, err)
	}
}

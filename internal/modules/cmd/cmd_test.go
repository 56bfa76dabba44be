package cmd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func newHost(t *testing.T) *execution.Host {
	t.Helper()
	t.Setenv("SHELL", "/bin/sh")
	return executiontest.New(t, executiontest.Options{
		Modules: []func() execution.Module{cmd.Module},
		Files:   map[string]string{"args.sh": "#!/bin/sh\nfor word; do echo \"<$word>\"; done\n", "fail.sh": "exit 9\n"},
	})
}

func check(t *testing.T, host *execution.Host, want string, call ...string) {
	t.Helper()
	got, err := executiontest.Call(t, host, call[0], call[1:]...)
	if err != nil {
		got = value.String("error: " + err.Error())
	}
	if value.Text(got) != want {
		t.Errorf("%q gave %q, want %q", call, value.Text(got), want)
	}
}

func TestFunctionsReturnWhatSaltsDo(t *testing.T) {
	host := newHost(t)
	const both = "echo out; echo err >&2; exit 2"
	check(t, host, "out\nerr", "cmd.run", both)
	check(t, host, "out", "cmd.run_stdout", both)
	check(t, host, "err", "cmd.run_stderr", both)
	check(t, host, "2", "cmd.retcode", both)
	check(t, host, "0", "cmd.retcode", both, "success_retcodes=[1, 2]")
	check(t, host, "0", "cmd.retcode", both, "success_stdout=out")
	check(t, host, "1", "cmd.retcode", "false")
	check(t, host, "", "cmd.run", both, "hide_output=True")
	check(t, host, "a\nb", "cmd.run", "cat", `stdin=a\nb`)
	check(t, host, "/proc 0077", "cmd.run", "echo $PWD $(umask)", "cwd=/proc", "umask=077")
	check(t, host, "1 two", "cmd.run", "echo $A $B", "env={A: 1, B: two}")
	check(t, host, "1 two", "cmd.run", "echo $A $B", "env=[{A: 1}, {B: two}]")
	check(t, host, "/first:/bin", "cmd.run", "echo $PATH", "env={PATH: /bin}", "prepend_path=/first")
	check(t, host, "Timed out after 0.05 seconds", "cmd.run", "sleep 1000", "timeout=0.05")
	check(t, host, "<a>\n<b>", "cmd.exec_code", "sh", `printf '<%s>\n' "$@"`, "args=[a, b]")
	check(t, host, "9", "cmd.script_retcode", "salt://fail.sh")
	check(t, host, "/bin/sh", "cmd.which_bin", "[no-such-program, /bin/sh]")
	check(t, host, "None", "cmd.which", "no-such-program")
	check(t, host, "True", "cmd.has_exec", "sh")
	check(t, host, "error: cmd.run: the working folder /no/such does not exist", "cmd.run", "ls", "cwd=/no/such")
	check(t, host, "error: cmd.run: env must be a mapping, or a list of NAME: VALUE entries", "cmd.run", "ls", "env=A")
}

func TestATemplateGetsAShellOnlyOnRequest(t *testing.T) {
	host := newHost(t)
	const line = "echo 'a  b' | tr a c"
	check(t, host, "c  b", "cmd.run", line)
	check(t, host, "a  b | tr a c", "cmd.run", line, "python_shell=False")
	host.InTemplate = true
	check(t, host, "a  b | tr a c", "cmd.run", line)
	check(t, host, "c  b", "cmd.run", line, "python_shell=True")
	check(t, host, "c  b", "cmd.shell", line)
	check(t, host, "0", "cmd.script_retcode", "salt://args.sh", "args=; exit 5")
}

func TestStatesReportTheirCommands(t *testing.T) {
	host := newHost(t)
	for _, c := range []struct{ function, arguments, want string }{
		{"cmd.run", "name: echo hi", `Command "echo hi" run {'retcode': 0, 'stdout': 'hi', 'stderr': ''}`},
		{"cmd.run", "name: exit 3", `failed Command "exit 3" run {'retcode': 3, 'stdout': '', 'stderr': ''}`},
		{"cmd.run", "{name: sleep 1000, timeout: 0.05, ignore_timeout: True}", `Command "sleep 1000" run {'retcode': 0, 'stdout': 'Timed out after 0.05 seconds', 'stderr': ''}`},
		{"cmd.run", "{name: exit 3, bg: True}", `Command "exit 3" run {'retcode': None, 'stdout': '', 'stderr': ''}`},
		{"cmd.run", "{name: 'true', stateful: True}", ` {}`},
		{"cmd.run", `{name: "echo changed=no comment=fine", stateful: True}`, `fine {}`},
		{"cmd.run", `{name: "echo work; echo \"changed=yes comment='did it'\"", stateful: True}`, `did it {'retcode': 0, 'stdout': 'work', 'stderr': '', 'changed': 'yes'}`},
		{"cmd.run", `{name: cat, stdin: '{"changed": true, "n": 2}', stateful: True, hide_output: True}`, ` {'retcode': 0, 'stdout': '', 'stderr': '', 'changed': True, 'n': 2}`},
		{"cmd.run", `{name: echo words, stateful: True}`, `failed Failed parsing script output! stdout must be a JSON object or end in a line of name=value pairs {'retcode': 0, 'stdout': 'words', 'stderr': ''}`},
		{"cmd.wait", "name: exit 3", ` {}`},
		{"cmd.script", "name: salt://args.sh 'a b' c", `Command 'salt://args.sh 'a b' c' run {'retcode': 0, 'stdout': '<a b>\n<c>', 'stderr': ''}`},
		{"cmd.script", "{name: s, source: 'salt://args.sh', args: [$HOME]}", `Command 's' run {'retcode': 0, 'stdout': '<$HOME>', 'stderr': ''}`},
	} {
		outcome, err := executiontest.Apply(t, host, c.function, c.arguments)
		changes := outcome.Changes.Clone()
		changes.Delete("pid")
		got := outcome.Comment + " " + value.Repr(changes)
		if outcome.Failed {
			got = "failed " + got
		}
		if err != nil || got != c.want {
			t.Errorf("%s %s:\n got %s, %v\nwant %s", c.function, c.arguments, got, err, c.want)
		}
	}
}

func TestADryRunRunsOnlyTheTestCommand(t *testing.T) {
	host, dir := newHost(t), t.TempDir()
	host.Test = true
	for arguments, pending := range map[string]bool{"": true, "stateful: [test_name: echo changed=no]": false, "stateful: [test_name: echo changed=yes]": true} {
		outcome, err := executiontest.Apply(t, host, "cmd.run", "name: touch made\ncwd: "+dir+"\n"+arguments)
		if made, _ := os.ReadDir(dir); err != nil || len(made) > 0 || (outcome.Changes.Len() > 0) != pending {
			t.Errorf("%q: %+v, %v, made %v", arguments, outcome, err, made)
		}
	}
}

func TestAScriptIsRemovedOnceItHasRun(t *testing.T) {
	host, dir := newHost(t), t.TempDir()
	check(t, host, "0", "cmd.script_retcode", "salt://args.sh", "cwd="+dir)
	check(t, host, "0", "cmd.script_retcode", "salt://args.sh", "args=late >said", "cwd="+dir, "bg=True")
	testenv.Eventually(t, "only the output is left", func() bool {
		left, _ := os.ReadDir(dir)
		said, _ := os.ReadFile(filepath.Join(dir, "said"))
		return len(left) == 1 && string(said) == "<late>\n"
	})
}

func TestOutputIsLoggedOnlyOnRequest(t *testing.T) {
	host := newHost(t)
	core, logged := observer.New(zap.DebugLevel)
	host.Log = zap.New(core)
	check(t, host, "secret", "cmd.run", "echo secret")
	check(t, host, "secret", "cmd.run", "echo secret", "output_loglevel=quiet")
	check(t, host, "shown", "cmd.run", "echo shown", "output_loglevel=info")
	if all := logged.All(); len(all) != 1 || all[0].Level != zap.InfoLevel || all[0].ContextMap()["stdout"] != "shown\n" {
		t.Errorf("logged %+v", all)
	}
}

func TestAGuardTakesOnlyTheArgumentsThatAllStatesShare(t *testing.T) {
	arguments := executiontest.Map(t, "{cwd: /proc, env: [A: b], stdin: unread, bg: True, template: jinja}")
	ran, err := cmd.Guard(t.Context(), newHost(t), "echo $PWD $A; cat; exit 4", arguments)
	if err != nil || ran.Code != 4 || strings.TrimSpace(ran.Stdout) != "/proc b" {
		t.Errorf("%+v, %v", ran, err)
	}
}

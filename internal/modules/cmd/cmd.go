// Package cmd runs commands and scripts.
//
// A command goes through a shell, except from a template that has not asked for one. When it times
// out, its whole process group ends. Its text is never logged, and its output only on request.
package cmd

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			command("cmd.run", "Runs a command and returns its output and errors together.", stdout, options{MergeOutput: true}),
			command("cmd.shell", "Is cmd.run, with a shell even from a template.", stdout, options{MergeOutput: true, UseShell: new(true)}),
			command("cmd.run_stdout", "Runs a command and returns its standard output.", stdout, options{}),
			command("cmd.run_stderr", "Runs a command and returns its standard error.", stderr, options{}),
			command("cmd.run_all", "Runs a command and returns its pid, retcode, stdout and stderr.", details, options{}),
			command("cmd.retcode", "Runs a command and returns its exit status.", retcode, options{MergeOutput: true}),
			command("cmd.run_bg", "Starts a command and returns its pid.", pid, options{Background: true}),
			scriptFunction("cmd.script", "Fetches and runs a script, and returns its pid, retcode, stdout and stderr.", details),
			scriptFunction("cmd.script_retcode", "Fetches and runs a script, and returns its exit status.", retcode),
			codeFunction("cmd.exec_code", "Runs code with an interpreter and returns its standard output.", stdout),
			codeFunction("cmd.exec_code_all", "Runs code with an interpreter and returns its pid, retcode, stdout and stderr.", details),
			execution.Define("cmd.which", "Returns the path of a program, or None.", which),
			execution.Define("cmd.which_bin", "Returns the path of the first of several programs that exists, or None.", whichBin),
			execution.Define("cmd.has_exec", "Says whether a program exists.", hasExec),
		},
		States: []*execution.State{
			state("cmd.run", "Runs a shell command.", runState),
			state("cmd.wait", "Runs a shell command when a watched state has changed.", waitState[stateParameters]).Watching(execution.Bound(runState)),
			state("cmd.watch", "Is cmd.wait.", waitState[stateParameters]).Watching(execution.Bound(runState)),
			state("cmd.script", "Fetches and runs a script.", scriptState),
			state("cmd.wait_script", "Fetches and runs a script when a watched state has changed.", waitState[scriptStateParameters]).
				Watching(execution.Bound(scriptState)),
		},
	}
}

func state[Parameters any](name, doc string, apply func(context.Context, *execution.Host, Parameters) (execution.Outcome, error)) *execution.State {
	return execution.DefineState(name, doc, apply).
		Ignoring("use_vt password log_callback encoded_cmd windows_codepage quiet").Refusing("root output_encoding")
}

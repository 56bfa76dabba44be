package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// memoryCap is in KiB. It is set as RLIMIT_DATA, which counts the heap and not the address space that Go only reserves.
const memoryCap = 512 << 10

func TestFilesPastALimitAreRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	const forever = "{%% for i in range(99999) %%}{%% for j in range(99999) %%}%s{%% endfor %%}{%% endfor %%}"
	aliases := "a0: &a0 x\n"
	for i := range 12 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for name, c := range map[string]struct{ sls, limit string }{
		"size":         {strings.Repeat("#", value.MaxFileSize+1), "16 MiB"},
		"depth":        {"a: " + strings.Repeat("[", 100_000), "200 levels"},
		"aliases":      {aliases, "1,000,000"},
		"nodes":        {"a: [" + strings.Repeat("1,", 5_000_000) + "]", "1,000,000"},
		"output":       {fmt.Sprintf(forever, "{{ 'x' * 9999 }}"), "64 MiB"},
		"values":       {"{% set kept = [] %}" + fmt.Sprintf(forever, "{% do kept.append('x' * 9999) %}"), "64 MiB"},
		"doubling":     {"{% set ns = namespace(s='x') %}" + fmt.Sprintf(forever, "{% set ns.s = ns.s ~ ns.s %}"), "64 MiB"},
		"recursion":    {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "200 levels"},
		"rendered":     {"a: [{{ '1,' * 5000000 }}]", "1,000,000"},
		"one too many": {"a: [" + strings.Repeat("{a: 1},", 333_334) + "]", "1,000,000"},
	} {
		dir := t.TempDir()
		testenv.Must(dir, mastertest.WriteFiles(dir, map[string]string{"minion": "root_dir: .", "states/big.sls": c.sls}))
		call := exec.CommandContext(t.Context(), "/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap), "sh",
			testbin.Minion(t, arch.AMD64), "call", "-c", dir, "--file-root", dir+"/states", "state.show_sls", "big")
		printed, _ := call.CombinedOutput()
		if text := string(printed); call.ProcessState.ExitCode() != 1 || !strings.Contains(text, c.limit) || !strings.Contains(text, "big.sls") {
			t.Errorf("%s: %v, want a refusal at %s: %.600s", name, call.ProcessState, c.limit, text)
		}
	}
}

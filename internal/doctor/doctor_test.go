package doctor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/internal/doctor/doctortest"
	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestFindingsAreJustThoseThatTheFilesMark(t *testing.T) {
	t.Parallel()
	cases := testenv.Must(filepath.Glob("testdata/*.txt"))
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range cases {
		for form, change := range plaintexttest.Forms() {
			t.Run(filepath.Base(path)+"/"+form, func(t *testing.T) {
				t.Parallel()
				dir, marked := doctortest.Unpack(t, string(testenv.Must(os.ReadFile(path))), change)
				doctortest.Compare(t, testenv.Must(doctor.Examine(t.Context(), dir)), marked)
			})
		}
	}
}

const roots = "-- master --\nfile_roots: {base: [states]}\npillar_roots: {base: [pillar]}\n-- pillar/top.sls --\n"

func examine(t *testing.T, archive string, prepare func(dir string)) (findings string) {
	dir, _ := doctortest.Unpack(t, roots+archive, nil)
	prepare(dir)
	for _, f := range testenv.Must(doctor.Examine(t.Context(), dir)).Findings() {
		findings += fmt.Sprintf("%s %s %s: %s\n", f.Level, f.Code, strings.TrimPrefix(f.Pos.String(), dir), f.Message)
	}
	return findings
}

func TestNoTemplateRunsAndNoPillarValueShows(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "ran")
	call := "{% do salt['cmd.run']('touch " + trace + "') %}\n"
	findings := examine(t, call+"-- states/top.sls --\n"+call+"-- states/a.sls --\n"+call+
		"-- pillar/a.sls --\npassword: hunter2: x\n-- pillar/b.sls --\npassword: hunter2 {{ oops\n", func(string) {})
	if _, err := os.Stat(trace); err == nil {
		t.Error("a template's command ran")
	}
	testenv.WantText(t, findings, "error syntax /pillar/a.sls:1", "error syntax /pillar/b.sls:")
	if strings.Contains(findings, "hunter2") {
		t.Errorf("a secret shows:\n%s", findings)
	}
}

func TestOddFilesHideNoFinding(t *testing.T) {
	t.Parallel()
	findings := examine(t, "-- states/sub/z.sls --\nx: kmod.present\n-- states/huge.sls --\n", func(dir string) {
		for _, err := range []error{
			os.Symlink("..", dir+"/states/sub/loop"), os.Symlink("nowhere", dir+"/states/dangling.sls"), syscall.Mkfifo(dir+"/states/pipe.sls", 0o600),
			os.Truncate(dir+"/states/huge.sls", 17<<20), os.WriteFile(dir+"/states/binary.sls", []byte("\x00\xff\xfe"), 0o600),
			os.WriteFile(dir+"/states/deep.sls", []byte(strings.Repeat("{% if x %}", 10_000)), 0o600),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
	})
	testenv.WantText(t, findings, "error state-function /states/sub/z.sls:1", "/states/huge.sls", "16 MiB", "/states/binary.sls", "200 levels")
}

func TestTheManualListsEveryCodeAndEachHasAdvice(t *testing.T) {
	t.Parallel()
	codesIn := func(file, pattern string) (codes []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(testenv.Must(os.ReadFile(file))), -1) {
			codes = append(codes, match[1])
		}
		return slices.Sorted(slices.Values(codes))
	}
	defined, listed := codesIn("codes.go", `Code = "(.+)"`), codesIn("../../docs/doctor.md", "(?m)^\\| `([a-z-]+)` \\|")
	listed = slices.DeleteFunc(listed, func(word string) bool { return slices.Contains([]string{"error", "warning", "undecided", "ok"}, word) })
	if len(defined) == 0 || !slices.Equal(defined, listed) {
		t.Errorf("the codes are %v, and the manual lists %v", defined, listed)
	}
	for _, code := range defined {
		// A proxy is only ever described.
		if f := (doctor.Finding{Code: doctor.Code(code)}); f.Advice() == "" && f.Code != doctor.Proxy {
			t.Errorf("%s has no advice", code)
		}
	}
}

package compiled

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/testenv"
)

const (
	module = "github.com/natron-fleet/natron"
	minion = `package main; import "` + module + `/internal/version"; func main() { println(version.String()) }`
)

// publish puts a small module with a minion on a proxy in a folder, and points Go at nothing else.
func publish(t *testing.T) Source {
	t.Helper()
	const version = "v1.2.3"
	proxy, goMod := t.TempDir(), "module "+module+"\n\ngo 1.26\n"
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range map[string]string{
		"go.mod": goMod, "cmd/minion/main.go": minion,
		"internal/version/version.go": "package version; var release string; func String() string { return release }",
	} {
		testenv.Must(io.WriteString(testenv.Must(archive.Create(module+"@"+version+"/"+name)), text))
	}
	dir := filepath.Join(proxy, module, "@v")
	testenv.Must(0, errors.Join(archive.Close(), os.MkdirAll(dir, 0o755)))
	for extension, content := range map[string]string{".zip": packed.String(), ".mod": goMod, ".info": `{"Version":"` + version + `"}`} {
		testenv.Must(0, os.WriteFile(filepath.Join(dir, version+extension), []byte(content), 0o644))
	}
	goTool := testenv.NeedTool(t, "go")
	t.Setenv("GOPROXY", "file://"+proxy)
	t.Setenv("GONOPROXY", "none")
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	// Go makes the cache read-only.
	t.Cleanup(func() { _ = exec.Command(goTool, "clean", "-modcache").Run() })
	download := exec.Command(goTool, "mod", "download", "-json", module+"@"+version)
	download.Dir = "/"
	source := Source{Module: module, Release: version}
	testenv.Must(0, json.Unmarshal(testenv.Must(download.Output()), &source))
	return source
}

// wrapGo puts a script before the real go, which the script finds in $real.
func wrapGo(t *testing.T, script string) {
	dir := t.TempDir()
	text := fmt.Sprintf("#!/bin/sh\nreal=%q\n%s\nexec \"$real\" \"$@\"\n", testenv.NeedTool(t, "go"), script)
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "go"), []byte(text), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func open(t *testing.T, source Source, dir string) *Minions {
	minions := Open(source, dir, zap.NewNop())
	t.Cleanup(minions.Close)
	return minions
}

func await(minions *Minions, cpu arch.Arch) (arch.Binary, error) {
	for {
		if binary, err := minions.Minion(cpu); !errors.Is(err, arch.ErrCompiling) {
			return binary, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	testenv.WantText(t, fmt.Sprint(err), parts...)
}

func TestAMinionIsCompiledOnceAndOutlastsARestart(t *testing.T) {
	source, dir, builds := publish(t), t.TempDir(), filepath.Join(t.TempDir(), "builds")
	wrapGo(t, `[ "$1" != build ] || echo build >>`+builds)
	t.Setenv("GOFLAGS", "-race")
	t.Setenv("GOPROXY", "off")
	older := filepath.Join(dir, "v1.0.0-00000000")
	testenv.Must(0, os.Mkdir(older, 0o755))

	binary := testenv.Must(await(open(t, source, dir), arch.Current()))
	executable, path := testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(binary.Compressed())))), filepath.Join(t.TempDir(), "minion")
	if binary.SHA256 != fmt.Sprintf("%x", sha256.Sum256(executable)) || binary.Size != int64(len(executable)) {
		t.Errorf("%+v does not describe its content", binary)
	}
	testenv.Must(0, os.WriteFile(path, executable, 0o755))
	if said := testenv.Must(exec.Command(path).CombinedOutput()); string(said) != "v1.2.3\n" {
		t.Errorf("the minion says that it is %q", said)
	}
	testenv.WantText(t, string(testenv.Must(exec.Command("go", "version", "-m", path).Output())), "-tags=nethttpomithttp2", "CGO_ENABLED=0")
	if _, err := os.Stat(older); err == nil {
		t.Error("another version's minions were kept")
	}

	again, err := open(t, source, dir).Minion(arch.Current())
	if ran := string(testenv.Must(os.ReadFile(builds))); err != nil || again.SHA256 != binary.SHA256 || ran != "build\n" {
		t.Errorf("after a restart: %+v, %v; Go ran %q", again, err, ran)
	}

	restarted := open(t, source, dir)
	testenv.Must(0, os.Truncate(restarted.store.path(arch.Current()), binary.Gzip.Size()-1))
	if mended, err := await(restarted, arch.Current()); err != nil || mended.SHA256 != binary.SHA256 {
		t.Errorf("after damage: %+v, %v", mended, err)
	}
}

func TestASlowCompilerHoldsUpNeitherAnotherCPUNorAStop(t *testing.T) {
	source, pidFile := publish(t), filepath.Join(t.TempDir(), "pid")
	wrapGo(t, `[ "$GOARCH$GOARM" != arm7 ] || { echo $$ >`+pidFile+`; exec sleep 600; }`)
	minions := open(t, source, t.TempDir())
	var pid []byte
	testenv.Eventually(t, "the slow compiler runs", func() bool {
		_, err := minions.Minion(arch.ARMv7)
		wantError(t, err, "compiling the minion for armv7")
		pid, _ = os.ReadFile(pidFile)
		return len(pid) > 0
	})
	if _, err := await(minions, arch.AMD64); err != nil {
		t.Error(err)
	}
	minions.Close()
	if _, err := os.Stat("/proc/" + strings.TrimSpace(string(pid))); err == nil {
		t.Error("the compiler outlived Close")
	}
}

func TestAFailureIsQuotedAndLaterTriedAgain(t *testing.T) {
	source, broken := publish(t), filepath.Join(t.TempDir(), "broken")
	testenv.Must(0, os.WriteFile(broken, nil, 0o644))
	wrapGo(t, `[ "$1" != build -o ! -e `+broken+` ] || { echo no space left >&2; exit 1; }`)
	minions := open(t, source, t.TempDir())
	_, err := await(minions, arch.AMD64)
	wantError(t, err, "compiling the minion for amd64", "no space left", "try again")

	testenv.Must(0, os.Remove(broken))
	failure := minions.outcomes[arch.AMD64]
	failure.failed = failure.failed.Add(-failureMemory)
	minions.outcomes[arch.AMD64] = failure
	if _, err := await(minions, arch.AMD64); err != nil {
		t.Error(err)
	}
}

func TestOnlyTheMastersOwnSourceIsCompiled(t *testing.T) {
	published := publish(t)
	for want, source := range map[string]Source{
		"but this master was built from h1:other": {Module: module, Version: published.Version, Sum: "h1:other"},
		"cannot fetch " + module + "@v1.2.4":      {Module: module, Version: "v1.2.4"},
		"that Go cannot fetch again":              {Module: module, Version: "v1.2.3+dirty"},
		"`make build`":                            {Module: module, Version: "(devel)"},
	} {
		_, err := await(open(t, source, t.TempDir()), arch.AMD64)
		wantError(t, err, want)
	}
}

func TestWithoutGoTheErrorComesAtOnce(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := open(t, Source{Module: module, Version: "v1.2.3"}, t.TempDir()).Minion(arch.ARM64)
	wantError(t, err, "no minion for arm64", "put `go` on the master's PATH")
}

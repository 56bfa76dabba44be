package sandbox_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/sandbox"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestMain(m *testing.M) {
	sandbox.RunIfReexecuted()
	os.Exit(m.Run())
}

// shell describes a sandbox that runs a script with the host's programs.
func shell(script string, layers ...sandbox.Layer) sandbox.Spec {
	for _, path := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if source, err := filepath.EvalSymlinks(path); err == nil {
			layers = append(layers, sandbox.Layer{Source: source, Target: path})
		}
	}
	return sandbox.Spec{Contents: sandbox.Contents{
		Layers: layers, DiskBytes: 8 << 20, Program: "/bin/sh", Args: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"},
	}}
}

func run(t *testing.T, spec sandbox.Spec) (string, error) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	spec.Output = writer
	process, err := sandbox.Start(spec)
	writer.Close()
	if _, refused := errors.AsType[*sandbox.RefusedError](err); refused {
		testenv.Skip(t, "%v", err)
	} else if err != nil {
		return "", err
	}
	defer process.Kill()
	output, err := io.ReadAll(reader)
	return strings.TrimSpace(string(output)), err
}

func folderWith(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestChangesToALayerDoNotReachTheHost(t *testing.T) {
	dir := folderWith(t, "edited", "removed")
	got, err := run(t, shell("cd /data; echo ' twice' >>edited; rm removed; : >added; cat edited; ls", sandbox.Layer{Source: dir, Target: "/data"}))
	if err != nil || got != "edited twice\nadded\nedited" {
		t.Errorf("inside: %q, %v", got, err)
	}
	names, _ := filepath.Glob(dir + "/*")
	text, _ := os.ReadFile(dir + "/edited")
	if strings.Join(names, " ") != dir+"/edited "+dir+"/removed" || string(text) != "edited" {
		t.Errorf("outside: %v, %q", names, text)
	}
}

func TestHiddenPathsStayHidden(t *testing.T) {
	layer := sandbox.Layer{
		Source: folderWith(t, "a/shown", "a/config/key", "a/config/data/key", "b/c/d/key"), Target: "/data",
		Hidden: []string{"a/config", "a/config/data", "b/c/d", "b", "not/there"},
	}
	got, err := run(t, shell("cd /data; umount a/config 2>/dev/null; mkdir a/config b; find . ! -type d", layer))
	if err != nil || got != "./a/shown" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWritesStopAtTheSizeOfTheDisk(t *testing.T) {
	if got, err := run(t, shell("head -c 9000000 /dev/zero >/big")); err != nil || !strings.Contains(got, "No space left") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestProgramInheritsOnlyWhatItIsGiven(t *testing.T) {
	t.Setenv("PLANTED", "secret")
	if got, err := run(t, shell(`echo "$$ ${PLANTED:-unset}"; ls /proc/1/fd; :`)); err != nil ||
		got != "1 unset\n0\n1\n2" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMissingProgramFailsTheStart(t *testing.T) {
	spec := shell("")
	spec.Program = "/missing"
	if _, err := run(t, spec); err == nil || !strings.Contains(err.Error(), "no such file") {
		t.Errorf("got %v", err)
	}
}

package compiled

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"runtime/debug"
	"strings"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/version"
)

const useAnother = "use a natron-master from a package, an archive or `make build`, which carries its minions"

//go:embed minion.flags
var minionFlags string

// Source is one version of the module that has cmd/minion.
type Source struct {
	Module, Version string
	// Sum is the module's hash as in go.sum. A program that was built in a checkout has none.
	Sum string
	// Release is the version that the minion is to report.
	Release string
}

// OwnSource returns what the running program was built from.
func OwnSource() Source {
	info, _ := debug.ReadBuildInfo()
	main := cmp.Or(info, &debug.BuildInfo{}).Main
	return Source{Module: main.Path, Version: main.Version, Sum: main.Sum, Release: version.String()}
}

// key differs even between two sources that had the same tag in turn.
func (s Source) key() string {
	sum := sha256.Sum256([]byte(s.Sum + s.Release))
	return fmt.Sprintf("%s-%x", s.Version, sum[:4])
}

// check finds at once what would keep a build from starting.
func (s Source) check() error {
	if !strings.HasPrefix(s.Version, "v") || strings.HasSuffix(s.Version, "+dirty") {
		return errors.New("cannot compile one, as it was built from source that Go cannot fetch again: " + useAnother)
	}
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("cannot compile one without Go: put `go` on the master's PATH, or " + useAnother)
	}
	return nil
}

func (s Source) build(ctx context.Context, cpu arch.Arch, output string) error {
	dir, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	env, flags := buildSettings(s.Release)
	env = append(env, "GOOS=linux", "GOARCH="+cpu.GOARCH())
	_, err = runGo(ctx, dir, env, append(append([]string{"build"}, flags...), "-o", output, "./cmd/minion")...)
	return err
}

// fetch returns the source's folder in Go's module cache, where `go install` has usually left it.
func (s Source) fetch(ctx context.Context) (string, error) {
	var env []string
	if s.Sum != "" {
		// The master's own hash is a closer check than the public database, and needs no network.
		env = []string{"GONOSUMDB=" + s.Module}
	}
	var module struct{ Dir, Sum, Error string }
	said, err := runGo(ctx, "/", env, "mod", "download", "-json", s.Module+"@"+s.Version)
	switch err := cmp.Or(err, json.Unmarshal([]byte(said), &module)); {
	case module.Error != "":
		return "", errors.New("cannot fetch " + module.Error)
	case err != nil:
		return "", err
	case s.Sum != "" && module.Sum != s.Sum:
		return "", fmt.Errorf("the source of %s now has the hash %s, but this master was built from %s", s.Version, module.Sum, s.Sum)
	}
	return module.Dir, nil
}

func buildSettings(release string) (env, flags []string) {
	for line := range strings.SplitSeq(strings.ReplaceAll(minionFlags, "@VERSION@", release), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '-':
			flags = append(flags, line)
		default:
			env = append(env, line)
		}
	}
	return env, flags
}

// runGo keeps the user's settings for proxies and caches, but not a workspace or flags, which would change the result.
func runGo(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	command := process.Command{Argv: append([]string{"go"}, args...), Dir: dir, Env: append(env, "GOWORK=off", "GOFLAGS=-mod=readonly")}
	said, err := command.Output(ctx)
	return said, cmp.Or(context.Cause(ctx), err)
}

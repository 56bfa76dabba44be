package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// toolLimit is generous because upgrading a slow machine takes hours.
const toolLimit = 6 * time.Hour

// Path is the minion's PATH with the system's folders added, since cron and sudo leave some out.
func Path() string {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for _, folder := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"} {
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, ":")
}

// Find returns the path of a program, which it looks for on Path unless the name has a slash.
func Find(name string) (string, bool) {
	if strings.Contains(name, "/") {
		path, err := exec.LookPath(name)
		return path, err == nil
	}
	return findOn(Path(), name)
}

func findOn(path, name string) (string, bool) {
	for _, folder := range filepath.SplitList(path) {
		if !filepath.IsAbs(folder) {
			continue
		}
		if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return found, true
		}
	}
	return "", false
}

// ExitError is a tool's failure. It quotes no arguments, which may be private.
type ExitError struct {
	Program string
	Result
}

func (e *ExitError) Error() string {
	said := LastLines(e.Stdout, 15) + "\n" + LastLines(e.Stderr, 15)
	return strings.TrimSpace(fmt.Sprintf("%s failed with status %d: %s", e.Program, e.Code, strings.TrimSpace(said)))
}

// LastLines returns the end of a text, without the final newline.
func LastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// Output runs one of the system's tools, in the C locale and with a deadline, and returns its standard
// output. An exit status other than zero is an *ExitError.
func (c Command) Output(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, toolLimit)
	defer cancel()
	c.Env = append([]string{"LC_ALL=C"}, c.Env...)
	result, err := Run(ctx, c)
	if err == nil && result.Code != 0 {
		err = &ExitError{Program: filepath.Base(c.Argv[0]), Result: result}
	}
	return result.Stdout, err
}

// Output is Command.Output for a tool that needs only arguments.
func Output(ctx context.Context, argv ...string) (string, error) {
	return Command{Argv: argv}.Output(ctx)
}

// Sleep waits, unless the context ends first. It then returns the cause.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}

// Command manual writes manual pages and shell completions from what the built programs say of
// themselves, so that neither can drift and no program has to carry the code.
//
// Each program gets a folder that is laid out like /usr/share, and so does each of Salt's names.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: manual PROGRAMS-FOLDER OUTPUT-FOLDER")
		os.Exit(64)
	}
	if err := (writer{bin: os.Args[1], out: os.Args[2]}).writeAll(); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func programs() []string { return []string{"natron", "natron-master", "natron-minion"} }

// saltName returns the link through which a program acts as this command, if there is one.
func saltName(c *command) string {
	switch c.page() {
	case "natron-exec":
		return "salt"
	case "natron-cloud", "natron-key", "natron-run":
		return "salt-" + c.name()
	case "natron-minion-call":
		return "salt-call"
	}
	return ""
}

type writer struct{ bin, out string }

func (w writer) writeAll() error {
	for _, program := range programs() {
		if err := w.writeProgram(program); err != nil {
			return err
		}
	}
	return nil
}

func (w writer) writeProgram(program string) error {
	root := &command{words: []string{program}}
	if err := root.learn(w.run, ""); err != nil {
		return err
	}
	version, err := w.run([]string{program, "--version"})
	if err != nil {
		return err
	}
	err = errors.Join(w.writePages(root, strings.TrimSpace(strings.TrimPrefix(version, program))), w.writeCompletions(program, root))
	for _, sub := range root.commands {
		if name := saltName(sub); name != "" {
			err = errors.Join(err, w.writeCompletions(name, sub))
		}
	}
	return err
}

func (w writer) writePages(c *command, version string) error {
	err := w.write(c.words[0], "man/man1/"+c.page()+".1", manPage(c, version))
	for _, sub := range c.commands {
		if sub.hasOwnHelp {
			err = errors.Join(err, w.writePages(sub, version))
		}
	}
	return err
}

// writeCompletions prefers the scripts that a program prints itself.
func (w writer) writeCompletions(name string, c *command) error {
	printsOwn := slices.ContainsFunc(c.commands, func(sub *command) bool { return sub.name() == "completion" })
	for _, shell := range []struct {
		name, path string
		script     func(name string, c *command) string
	}{
		{"bash", "bash-completion/completions/" + name, bashCompletion},
		{"zsh", "zsh/site-functions/_" + name, zshCompletion},
		{"fish", "fish/vendor_completions.d/" + name + ".fish", fishCompletion},
	} {
		script := shell.script(name, c)
		if printsOwn {
			var err error
			if script, err = w.run([]string{name, "completion", shell.name}); err != nil {
				return err
			}
		}
		if err := w.write(name, shell.path, script); err != nil {
			return err
		}
	}
	return nil
}

func (w writer) write(folder, path, content string) error {
	path = filepath.Join(w.out, folder, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

func (w writer) run(words []string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	program, err := filepath.Abs(filepath.Join(w.bin, words[0]))
	if err != nil {
		return "", err
	}
	said, err := exec.CommandContext(ctx, program, words[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("`%s`: %w: %s", strings.Join(words, " "), err, said)
	}
	return string(said), nil
}

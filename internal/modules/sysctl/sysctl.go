// Package sysctl reads and sets kernel parameters, now and for later boots.
package sysctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/service"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("sysctl.get", "Returns a kernel parameter.", get),
			execution.Define("sysctl.assign", "Sets a kernel parameter until the next boot.", assign),
			execution.Define("sysctl.persist", "Sets a kernel parameter now and for later boots.", persist),
		},
		States: []*execution.State{
			execution.DefineState("sysctl.present", "Keeps a kernel parameter set, now and for later boots.", present),
		},
	}
}

type parameter struct {
	Name   string `salt:"name"`
	Value  string `salt:"value"`
	Config string `salt:"config"`
}

// pathOf follows sysctl.d(5): if a dot comes first, dots and slashes swap, as in net.ipv4.conf.eth0/5.forwarding.
func pathOf(name string) string {
	if i := strings.IndexAny(name, "./"); i >= 0 && name[i] == '.' {
		name = strings.NewReplacer(".", "/", "/", ".").Replace(name)
	}
	return filepath.Join("/proc/sys", filepath.Clean("/"+name))
}

func (p parameter) read() (string, error) {
	text, err := os.ReadFile(pathOf(p.Name))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the kernel has no parameter %s; check its name, or load its module first: %w", p.Name, err)
	}
	return strings.TrimSpace(string(text)), err
}

func (p parameter) check() error {
	if p.Value == "" || strings.ContainsAny(p.Name+p.Value, "\r\n") {
		return errors.New("needs a value on one line")
	}
	return nil
}

func (p parameter) write() error {
	if _, err := p.read(); errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(pathOf(p.Name), []byte(p.Value+"\n"), 0)
}

func (p parameter) is(text string) bool {
	return slices.Equal(strings.Fields(text), strings.Fields(p.Value))
}

// configFile keeps the name that Salt gave it, or on a host that Salt managed an old value would win at boot.
func (p parameter) configFile() string {
	if service.SystemdRuns() {
		return cmp.Or(p.Config, "/etc/sysctl.d/99-salt.conf")
	}
	return cmp.Or(p.Config, "/etc/sysctl.conf")
}

// configured returns a file's text with every line about the parameter giving its value.
func (p parameter) configured(text string) string {
	var edited strings.Builder
	found, own := false, p.Name+" = "+p.Value+"\n"
	for line := range strings.Lines(text) {
		name, old, _ := strings.Cut(line, "=")
		if pathOf(strings.TrimPrefix(strings.TrimSpace(name), "-")) == pathOf(p.Name) {
			if found = true; !p.is(old) {
				line = own
			}
		}
		edited.WriteString(line)
	}
	if found {
		return edited.String()
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + own
}

// ensure sets the kernel first, so that a value that it refuses is not kept for the next boot.
func (p parameter) ensure(dryRun bool) (changed bool, err error) {
	config, err := os.ReadFile(p.configFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err = cmp.Or(p.check(), err); err != nil {
		return false, err
	}
	current, _ := p.read() // writing says what is wrong
	wanted := p.configured(string(config))
	if changed = !p.is(current) || wanted != string(config); dryRun || !changed {
		return changed, nil
	}
	if !p.is(current) {
		if err := p.write(); err != nil {
			return false, err
		}
	}
	if wanted == string(config) {
		return true, nil
	}
	if err := safefile.MakeFolders(filepath.Dir(p.configFile()), safefile.Attributes{}); err != nil {
		return false, err
	}
	return true, safefile.WriteText(p.configFile(), wanted, safefile.Options{})
}

func (p parameter) asMap() *value.Map {
	pair := value.NewMap()
	pair.Set(p.Name, value.String(p.Value))
	return pair
}

func get(_ context.Context, _ *execution.Host, p parameter) (value.Value, error) {
	text, err := p.read()
	return value.String(text), err
}

func assign(_ context.Context, _ *execution.Host, p parameter) (value.Value, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return p.asMap(), p.write()
}

func persist(_ context.Context, _ *execution.Host, p parameter) (value.Value, error) {
	changed, err := p.ensure(false)
	if changed {
		return value.String("Updated"), err
	}
	return value.String("Already set"), err
}

func present(_ context.Context, host *execution.Host, p parameter) (execution.Outcome, error) {
	switch changed, err := p.ensure(host.Test); {
	case err != nil:
		return execution.Outcome{}, fmt.Errorf("setting %s to %s: %w", p.Name, p.Value, err)
	case !changed:
		return execution.Outcome{Comment: fmt.Sprintf("Sysctl value %s = %s is already set", p.Name, p.Value)}, nil
	case host.Test:
		return execution.Outcome{Changes: p.asMap(), Comment: fmt.Sprintf("Sysctl option %s set to be changed to %s", p.Name, p.Value)}, nil
	}
	return execution.Outcome{Changes: p.asMap(), Comment: fmt.Sprintf("Updated sysctl value %s = %s", p.Name, p.Value)}, nil
}

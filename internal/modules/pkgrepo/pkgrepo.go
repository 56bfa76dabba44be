// Package pkgrepo manages apt's sources and dnf's repositories.
//
// It edits their files itself, leaving other lines as they are, and needs neither apt-key nor gpg.
// The next package state refreshes the lists.
package pkgrepo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/pkg"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's states.
func Module() execution.Module {
	return execution.Module{States: []*execution.State{
		execution.DefineState("pkgrepo.managed", "Keeps a package repository and its key. On dnf, any further argument is one of its options.", managed).
			Refusing("copr ppa_auth repo"),
		execution.DefineState("pkgrepo.absent", "Keeps a package repository off the host.", absent).
			Ignoring("ppa_auth file humanname keyserver key_url").Refusing("copr"),
	}}
}

type repository struct {
	Name      string   `salt:"name"`
	HumanName string   `salt:"humanname"`
	Enabled   *bool    `salt:"enabled"`
	Disabled  *bool    `salt:"disabled"`
	Comments  []string `salt:"comments"`
	// Refresh, if True, refreshes the lists at once.
	Refresh bool `salt:"refresh,refresh_db"`
	aptSettings
	keySettings
	execution.Rest
}

func (r repository) enabled() bool {
	return execution.UnlessOff(r.Enabled) && (r.Disabled == nil || !*r.Disabled)
}

// edit is a file's new content. With none, the file goes.
type edit struct{ path, text string }

// plan is what it takes to bring a repository into line.
type plan struct {
	edits   []edit
	changes *value.Map
}

func (p *plan) note(key, before, after string) {
	p.changes.Set(key, execution.Transition(value.String(before), value.String(after)))
}

func (p *plan) write() error {
	for _, e := range p.edits {
		if err := e.write(); err != nil {
			return err
		}
	}
	return nil
}

func (e edit) write() error {
	if e.text == "" {
		return os.Remove(e.path)
	}
	// Apt checks signatures as an unprivileged user, whatever the minion's umask.
	if err := safefile.MakeFolders(filepath.Dir(e.path), safefile.Attributes{Mode: new(safefile.Mode(0o755))}); err != nil {
		return err
	}
	return safefile.WriteText(e.path, e.text, safefile.Options{New: safefile.Attributes{Mode: new(safefile.Mode(0o644))}})
}

// readLines reads a missing file as empty.
func readLines(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if len(text) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return nil, nil
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), err
}

func joinLines(lines []string) string {
	text := strings.Join(lines, "\n")
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return text + "\n"
}

func managed(ctx context.Context, host *execution.Host, r repository) (execution.Outcome, error) {
	if r.Enabled != nil && r.Disabled != nil {
		return execution.Outcome{}, errors.New("only one of enabled and disabled is allowed")
	}
	kind, err := pkg.KindOf(host)
	if err != nil {
		return execution.Outcome{}, err
	}
	p := &plan{changes: value.NewMap()}
	var warnings []string
	if kind == pkg.DNF {
		err = r.planDNF(p)
	} else if warnings, err = value.CheckNames(r.Kwargs, append(value.Names(r), dnfOptions()...), true); err == nil {
		err = r.planApt(ctx, host, p)
	}
	outcome := execution.Outcome{Changes: p.changes, Warnings: warnings}
	switch {
	case err != nil:
		return execution.Outcome{}, err
	case p.changes.Len() == 0:
		outcome.Comment = "Package repo '" + r.Name + "' already configured"
		return outcome, nil
	case host.Test:
		outcome.Comment = "Package repo '" + r.Name + "' would be configured"
		return outcome, nil
	}
	if err := p.write(); err != nil {
		return execution.Outcome{}, err
	}
	outcome.Comment = "Configured package repo '" + r.Name + "'"
	if r.Refresh {
		if _, err := host.Call(ctx, "pkg.refresh_db", nil, nil); err != nil {
			outcome.Comment, outcome.Failed = outcome.Comment+", but: "+err.Error(), true
		}
	}
	return outcome, nil
}

type unwanted struct {
	Name string `salt:"name"`
	PPA  string `salt:"ppa"`
	// KeyID or PPAKey has the key go too, if pkgrepo.managed chose its place.
	KeyID  []string `salt:"keyid"`
	PPAKey bool     `salt:"keyid_ppa"`
}

func absent(_ context.Context, host *execution.Host, u unwanted) (execution.Outcome, error) {
	kind, err := pkg.KindOf(host)
	if err != nil {
		return execution.Outcome{}, err
	}
	p := &plan{changes: value.NewMap()}
	if kind == pkg.DNF {
		err = u.planDNF(p)
	} else {
		err = u.planApt(host, p)
	}
	if err != nil || len(p.edits) == 0 {
		return execution.Outcome{Comment: "Package repo " + u.Name + " is absent"}, err
	}
	p.changes.Set("repo", value.String(u.Name))
	if host.Test {
		return execution.Outcome{Changes: p.changes, Comment: "Package repo '" + u.Name + "' will be removed"}, nil
	}
	return execution.Outcome{Changes: p.changes, Comment: "Removed repo " + u.Name}, p.write()
}

package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// isCloned looks in the target itself, since git would also find a repository further up.
func (o *origin) isCloned(bare bool) bool {
	marker := ".git"
	if bare {
		marker = "objects"
	}
	_, err := os.Stat(filepath.Join(o.Target, marker))
	return err == nil
}

// clone notes its changes, and in a dry run does no more.
func (o *origin) clone(ctx context.Context, host *execution.Host, r *repository, force bool, changes *value.Map, options ...string) error {
	inside, err := os.ReadDir(o.Target)
	if err != nil && !os.IsNotExist(err) {
		return err
	} else if len(inside) > 0 && !force {
		return fmt.Errorf("target '%s' exists, is non-empty and is not a git repository. Empty it, or use git.latest with force_clone", o.Target)
	}
	if len(inside) > 0 && !host.Test {
		if err := safefile.At(o.Target, true, func(folder *safefile.Place) error { return folder.EachChild((*safefile.Place).Remove) }); err != nil {
			return err
		}
		changes.Set("forced clone", value.Bool(true))
	}
	if !host.Test {
		if err := r.run(ctx, append(append([]string{"clone", "--quiet"}, options...), "--", o.URL, o.Target)...); err != nil {
			return err
		}
	}
	changes.Set("new", value.String(o.URL+" => "+o.Target))
	r.dir = o.Target
	return nil
}

func (r *repository) branch(ctx context.Context) (string, error) {
	name, _, err := r.ask(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	return name, err
}

// commit returns the full name of a commit that the clone has, or "".
func (r *repository) commit(ctx context.Context, revision string) (string, error) {
	name, _, err := r.ask(ctx, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
	return name, err
}

// outcome keeps the changes that were made before a failure.
func (o *origin) outcome(host *execution.Host, changes *value.Map, err error) (execution.Outcome, error) {
	comment := "Repository " + o.Target + " was updated from " + o.URL
	switch {
	case err != nil && changes.Len() == 0:
		return execution.Outcome{}, err
	case err != nil:
		comment = err.Error()
	case changes.Len() == 0:
		comment = "Repository " + o.Target + " is up-to-date"
	case host.Test:
		comment = "Repository " + o.Target + " would be updated from " + o.URL
	}
	return execution.Outcome{Changes: changes, Comment: comment, Failed: err != nil}, nil
}

func cloned(ctx context.Context, host *execution.Host, o origin) (execution.Outcome, error) {
	r, err := o.open(ctx, host)
	defer r.close()
	changes := value.NewMap()
	switch {
	case err != nil:
	case isPending(host, o.User):
		changes.Set("new", value.String(o.URL+" => "+o.Target))
	case !o.isCloned(false) && o.Branch != "":
		err = o.clone(ctx, host, r, false, changes, "--branch", o.Branch)
	case !o.isCloned(false):
		err = o.clone(ctx, host, r, false, changes)
	case o.Branch != "":
		r.dir = o.Target
		err = o.switchBranch(ctx, host, r, changes)
	}
	return o.outcome(host, changes, err)
}

func (o *origin) switchBranch(ctx context.Context, host *execution.Host, r *repository, changes *value.Map) error {
	current, err := r.branch(ctx)
	if err != nil || current == o.Branch {
		return err
	}
	if !host.Test {
		if err := r.run(ctx, "fetch", "--quiet"); err != nil {
			return err
		}
		if err := r.run(ctx, "checkout", "--quiet", o.Branch, "--"); err != nil {
			return err
		}
	}
	changes.Set("branch", transition(current, o.Branch))
	return nil
}

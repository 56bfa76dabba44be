package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

type latestParameters struct {
	origin
	Revision      string `salt:"rev"`
	Remote        string `salt:"remote"`
	UpdateHead    *bool  `salt:"update_head"`
	ForceCheckout bool   `salt:"force_checkout"`
	ForceClone    bool   `salt:"force_clone"`
	// ForceReset is True, False or remote-changes.
	ForceReset value.Value `salt:"force_reset"`
	Submodules bool        `salt:"submodules"`
	Bare       bool        `salt:"bare"`
	Mirror     bool        `salt:"mirror"`
	FetchTags  *bool       `salt:"fetch_tags"`
	SyncTags   *bool       `salt:"sync_tags"`
	Depth      uint32      `salt:"depth"`
}

// update is one run of git.latest.
type update struct {
	latestParameters
	*repository
	host    *execution.Host
	changes *value.Map
	// refs is what the remote has. Goal is the commit to be at, from the branch or tag named, if any.
	refs                      map[string]string
	goal, fromBranch, fromTag string
}

func latest(ctx context.Context, host *execution.Host, p latestParameters) (execution.Outcome, error) {
	p.Revision, p.Remote = cmp.Or(p.Revision, "HEAD"), cmp.Or(p.Remote, "origin")
	r, err := p.open(ctx, host)
	defer r.close()
	if _, isBool := p.ForceReset.(value.Bool); !isBool && p.ForceReset != nil && p.ForceReset != value.String("remote-changes") {
		err = errors.New("force_reset must be True, False or remote-changes")
	} else if (p.Bare || p.Mirror) && p.Revision != "HEAD" {
		err = errors.New("rev cannot be used with bare or mirror")
	}
	u := &update{latestParameters: p, repository: r, host: host, changes: value.NewMap()}
	if err = errors.Join(err, notOptions(p.Revision, p.Remote)); err == nil {
		err = u.converge(ctx)
	}
	return p.outcome(host, u.changes, err)
}

func (u *update) converge(ctx context.Context) error {
	if isPending(u.host, u.User) {
		u.changes.Set("new", value.String(u.URL+" => "+u.Target))
		return nil
	}
	if err := u.askRemote(ctx); err != nil {
		return err
	}
	bare := u.Bare || u.Mirror
	if !u.isCloned(bare) {
		return u.firstClone(ctx)
	}
	u.dir = u.Target
	if err := u.pointRemote(ctx); err != nil {
		return err
	} else if bare {
		return u.updateBare(ctx)
	}
	return u.updateCheckout(ctx)
}

func parseRefs(listing string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 2 {
			refs[fields[1]] = fields[0]
		} else if len(fields) == 3 && fields[2] == "HEAD" {
			refs["symref"] = fields[1]
		}
	}
	return refs
}

func (u *update) askRemote(ctx context.Context) error {
	listing, err := u.git(ctx, "ls-remote", "--symref", "--", u.URL)
	if err != nil {
		return fmt.Errorf("failed to check remote refs: %w", err)
	}
	u.refs = parseRefs(listing)
	branch, tag := u.refs["refs/heads/"+u.Revision], cmp.Or(u.refs["refs/tags/"+u.Revision+"^{}"], u.refs["refs/tags/"+u.Revision])
	switch {
	case u.Revision == "HEAD":
		u.goal, u.fromBranch = u.refs["HEAD"], strings.TrimPrefix(u.refs["symref"], "refs/heads/")
	case branch != "":
		u.goal, u.fromBranch = branch, u.Revision
	case tag != "":
		u.goal, u.fromTag = tag, u.Revision
	case len(u.Revision) >= 4 && strings.Trim(strings.ToLower(u.Revision), "0123456789abcdef") == "":
		u.goal = strings.ToLower(u.Revision)
	default:
		return fmt.Errorf("no revision matching '%s' exists in the remote repository", u.Revision)
	}
	return nil
}

func (u *update) firstClone(ctx context.Context) error {
	options := []string{"--origin", u.Remote}
	switch named := cmp.Or(u.fromBranch, u.fromTag); {
	case u.Mirror:
		options = []string{"--mirror"}
	case u.Bare:
		options = []string{"--bare"}
	case named != "" && u.goal != "":
		options = append(options, "--branch", named)
	case u.Depth > 0 && u.goal != "":
		return errors.New("with depth, rev must be a branch or a tag")
	}
	if u.Depth > 0 {
		options = append(options, "--depth", strconv.FormatUint(uint64(u.Depth), 10))
	}
	if err := u.clone(ctx, u.host, u.repository, u.ForceClone, u.changes, options...); err != nil || u.Bare || u.Mirror || u.goal == "" {
		return err
	}
	if u.host.Test {
		u.changes.Set("revision", transition("", u.goal))
		return nil
	}
	place := []string{"reset", "--quiet", "--hard", u.goal, "--"}
	if u.Branch != "" {
		place = []string{"checkout", "--quiet", "-B", u.Branch, u.goal, "--"}
	}
	if err := u.run(ctx, place...); err != nil {
		return err
	}
	return u.finish(ctx, "")
}

func (u *update) pointRemote(ctx context.Context) error {
	current, known, err := u.ask(ctx, "config", "--get", "remote."+u.Remote+".url")
	if err != nil || current == u.URL {
		return err
	}
	verb := "add"
	if known {
		verb = "set-url"
	}
	if !u.host.Test {
		if err := u.run(ctx, "remote", verb, u.Remote, u.URL); err != nil {
			return err
		}
	}
	u.changes.Set("remotes/"+u.Remote, transition(source.Redact(current), u.URL))
	return nil
}

func (u *update) updateBare(ctx context.Context) error {
	listing, _, err := u.ask(ctx, "show-ref")
	if err != nil {
		return err
	}
	local, moved := parseRefs(listing), value.NewMap()
	for name, commit := range u.refs {
		followed := strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/")
		if followed && !strings.HasSuffix(name, "^{}") && local[name] != commit {
			moved.Set(name, transition(local[name], commit))
		}
	}
	if moved.Len() == 0 {
		return nil
	}
	fetch := []string{"fetch", "--quiet", u.Remote, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}
	if u.Mirror {
		fetch = []string{"fetch", "--quiet", "--prune", u.Remote}
	}
	if !u.host.Test {
		if err := u.run(ctx, fetch...); err != nil {
			return err
		}
	}
	u.changes.Set("fetched", value.SortKeys(moved))
	return nil
}

func (u *update) updateCheckout(ctx context.Context) error {
	head, headErr := u.commit(ctx, "HEAD")
	branch, branchErr := u.branch(ctx)
	if err := cmp.Or(headErr, branchErr); err != nil || u.goal == "" {
		return err
	}
	switching := u.Branch != "" && u.Branch != branch
	if strings.HasPrefix(head, u.goal) && !switching {
		return u.discardEdits(ctx)
	}
	if u.UpdateHead != nil && !*u.UpdateHead {
		return u.fetchOnly(ctx)
	}
	if u.host.Test {
		return u.predict(ctx, head, branch, switching)
	}
	if err := u.fetch(ctx); err != nil {
		return err
	}
	if switching {
		if err := u.checkOut(ctx, branch); err != nil {
			return err
		}
	}
	if err := u.advance(ctx); err != nil {
		return err
	}
	return u.finish(ctx, head)
}

func (u *update) discardEdits(ctx context.Context) error {
	if u.ForceReset != value.Bool(true) {
		return nil
	}
	edits, err := u.git(ctx, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules")
	if err != nil || edits == "" {
		return err
	}
	u.changes.Set("forced update", value.Bool(true))
	if u.host.Test {
		return nil
	}
	return u.run(ctx, "reset", "--quiet", "--hard")
}

func (u *update) fetchOnly(ctx context.Context) error {
	if has, err := u.commit(ctx, u.goal); err != nil || has != "" {
		return err
	}
	if !u.host.Test {
		if err := u.fetch(ctx); err != nil {
			return err
		}
	}
	u.changes.Set("fetched", value.String(u.goal))
	return nil
}

// predict cannot tell whether a commit that is not fetched yet is a fast-forward.
func (u *update) predict(ctx context.Context, head, branch string, switching bool) error {
	if switching {
		u.changes.Set("local branch", transition(branch, u.Branch))
	} else if has, err := u.commit(ctx, u.goal); err != nil {
		return err
	} else if has != "" {
		if _, err := u.isFastForward(ctx); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(head, u.goal) {
		u.changes.Set("revision", transition(head, u.goal))
	}
	return nil
}

// fetch sets no depth, so that a shallow clone still sees the new commits descend from its own.
func (u *update) fetch(ctx context.Context) error {
	branches, tags := "*", "*"
	if u.Depth > 0 {
		branches, tags = u.fromBranch, u.fromTag
	} else if u.FetchTags != nil && !*u.FetchTags {
		tags = u.fromTag
	}
	arguments := []string{"fetch", "--quiet", "--no-tags", u.Remote}
	if branches != "" {
		arguments = append(arguments, "+refs/heads/"+branches+":refs/remotes/"+u.Remote+"/"+branches)
	}
	if tags != "" {
		arguments = append(arguments, "+refs/tags/"+tags+":refs/tags/"+tags)
	}
	if execution.UnlessOff(u.SyncTags) {
		arguments = append(arguments, "--prune")
	}
	if err := u.run(ctx, arguments...); err != nil {
		return err
	}
	has, err := u.commit(ctx, u.goal)
	if err == nil && has == "" {
		return fmt.Errorf("no revision matching '%s' exists in the remote repository", u.Revision)
	}
	return err
}

func (u *update) checkOut(ctx context.Context, old string) error {
	tip, err := u.commit(ctx, "refs/heads/"+u.Branch)
	if err != nil {
		return err
	}
	arguments := []string{"checkout", "--quiet"}
	if u.ForceCheckout {
		arguments = append(arguments, "--force")
	}
	if tip == "" {
		arguments = append(arguments, "-b", u.Branch, u.goal, "--")
	} else {
		arguments = append(arguments, u.Branch, "--")
	}
	if err := u.run(ctx, arguments...); err != nil {
		return fmt.Errorf("%w\nSet force_checkout to True to discard local changes", err)
	}
	u.changes.Set("local branch", transition(old, u.Branch))
	return nil
}

func (u *update) mayReset() bool { return u.ForceReset != nil && value.Truthy(u.ForceReset) }

// isFastForward refuses any other update, unless that is allowed.
func (u *update) isFastForward(ctx context.Context) (bool, error) {
	head, err := u.commit(ctx, "HEAD")
	if err != nil || head == "" {
		return true, err
	}
	_, forward, err := u.ask(ctx, "merge-base", "--is-ancestor", head, u.goal)
	if err == nil && !forward && !u.mayReset() {
		err = fmt.Errorf("repository would be updated from %.7s to %.7s, but this is not a fast-forward merge. Set 'force_reset' to True to force this update", head, u.goal)
	}
	return forward, err
}

func (u *update) advance(ctx context.Context) error {
	forward, err := u.isFastForward(ctx)
	if err != nil {
		return err
	}
	if !u.mayReset() {
		return u.run(ctx, "merge", "--quiet", "--ff-only", u.goal)
	}
	if !forward {
		u.changes.Set("forced update", value.Bool(true))
	}
	return u.run(ctx, "reset", "--quiet", "--hard", u.goal, "--")
}

// finish notes the new revision, and brings the tracking branch and submodules into line with it.
func (u *update) finish(ctx context.Context, old string) error {
	head, headErr := u.commit(ctx, "HEAD")
	branch, err := u.branch(ctx)
	if err = cmp.Or(headErr, err); head != old {
		u.changes.Set("revision", transition(old, head))
	}
	if err == nil && branch != "" && u.fromBranch != "" {
		err = cmp.Or(u.run(ctx, "config", "branch."+branch+".remote", u.Remote), u.run(ctx, "config", "branch."+branch+".merge", "refs/heads/"+u.fromBranch))
	}
	if err == nil && u.Submodules {
		err = u.run(ctx, "submodule", "update", "--init", "--recursive")
	}
	return err
}

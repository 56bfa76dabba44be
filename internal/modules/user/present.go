package user

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// wantedUser is the arguments of user.present.
type wantedUser struct {
	Name string `salt:"name"`
	UID  *int64 `salt:"uid"`
	// GID is a group's number or name.
	GID            string   `salt:"gid"`
	Groups         []string `salt:"groups"`
	Home           string   `salt:"home"`
	Shell          string   `salt:"shell"`
	OwnGroup       *bool    `salt:"usergroup,gid_from_name"`
	OptionalGroups []string `salt:"optional_groups"`
	RemoveGroups   *bool    `salt:"remove_groups"`
	CreateHome     *bool    `salt:"createhome"`
	MoveHome       bool     `salt:"persist_home"`
	Unique         *bool    `salt:"unique"`
	System         bool     `salt:"system"`
	FullName       *string  `salt:"fullname"`
	RoomNumber     *string  `salt:"roomnumber"`
	WorkPhone      *string  `salt:"workphone"`
	HomePhone      *string  `salt:"homephone"`
	Other          *string  `salt:"other"`
	NoLogInit      bool     `salt:"nologinit"`
	AllowUIDChange bool     `salt:"allow_uid_change"`
	AllowGIDChange bool     `salt:"allow_gid_change"`
	secrets
}

func (w wantedUser) gecos(current [5]string) [5]string {
	for i, wanted := range []*string{w.FullName, w.RoomNumber, w.WorkPhone, w.HomePhone, w.Other} {
		current[i] = *cmp.Or(wanted, &current[i])
	}
	return current
}

func joinGecos(gecos [5]string) string { return strings.TrimRight(strings.Join(gecos[:], ","), ",") }

func (w wantedUser) check() error {
	gecos := w.gecos([5]string{})
	if i := slices.IndexFunc(gecos[:4], func(text string) bool { return strings.Contains(text, ",") }); i >= 0 {
		return fmt.Errorf("%s cannot hold a comma", gecosNames()[i])
	}
	return errors.Join(checkName("user", w.Name), w.secrets.check())
}

// resolveGroups settles on the names of the other groups. In a dry run, an earlier state may yet make one.
func (w *wantedUser) resolveGroups(ctx context.Context, dryRun bool) error {
	var names, missing []string
	for _, name := range slices.Concat(w.Groups, w.OptionalGroups) {
		found, err := findGroup(ctx, name)
		switch required := slices.Contains(w.Groups, name); {
		case err != nil:
			return err
		case found != nil:
			names = append(names, found.name)
		case required && dryRun:
			names = append(names, name)
		case required:
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("The following group(s) are not present: %s", strings.Join(missing, ",")) //nolint:staticcheck // Salt's wording
	}
	if w.Groups == nil && len(names) == 0 {
		w.RemoveGroups = new(false)
	}
	w.Groups = set(names)
	return nil
}

func present(ctx context.Context, host *execution.Host, w wantedUser) (execution.Outcome, error) {
	if err := w.check(); err != nil {
		return execution.Outcome{}, err
	}
	if err := w.resolveGroups(ctx, host.Test); err != nil {
		return execution.Outcome{}, err
	}
	current, err := findAccount(ctx, w.Name)
	if err != nil {
		return execution.Outcome{}, err
	}
	// useradd refuses to make a user's own group if that exists already.
	if w.GID == "" && *cmp.Or(w.OwnGroup, new(current == nil)) {
		if own, err := findGroup(ctx, w.Name); err != nil {
			return execution.Outcome{}, err
		} else if own != nil {
			w.GID = own.name
		}
	}
	if current == nil {
		return w.create(ctx, host)
	}
	return w.update(ctx, host, current)
}

func (w wantedUser) useraddFlags() flags {
	f := flags{"--comment", joinGecos(w.gecos([5]string{}))}
	if w.UID != nil {
		f.when(true, "--uid", strconv.FormatInt(*w.UID, 10))
		f.when(!execution.UnlessOff(w.Unique), "--non-unique")
	}
	f.when(w.GID != "", "--gid", w.GID)
	if w.GID == "" && w.OwnGroup != nil {
		f.when(*w.OwnGroup, "--user-group")
		f.when(!*w.OwnGroup, "--no-user-group")
	}
	f.when(len(w.Groups) > 0, "--groups", strings.Join(w.Groups, ","))
	f.when(w.Home != "", "--home-dir", w.Home)
	f.when(w.Shell != "", "--shell", w.Shell)
	f.when(execution.UnlessOff(w.CreateHome), "--create-home")
	f.when(!execution.UnlessOff(w.CreateHome), "--no-create-home")
	f.when(w.System, "--system")
	f.when(w.NoLogInit, "--no-log-init")
	return f
}

func (w wantedUser) create(ctx context.Context, host *execution.Host) (execution.Outcome, error) {
	p := newPlan()
	p.changes.Set("name", value.String(w.Name))
	p.add("useradd", w.useraddFlags(), w.Name)
	outcome, err := p.carryOut(ctx, host, "User "+w.Name+" set to be added", "New user "+w.Name+" created")
	if err != nil || host.Test {
		return outcome, err
	}
	shadow := newPlan()
	made, err := findAccount(ctx, w.Name)
	if err = cmp.Or(err, w.plan(shadow, w.Name)); err == nil {
		err = shadow.run(ctx)
	}
	if err != nil {
		return execution.Outcome{Changes: made.info(), Comment: fmt.Sprintf("User %s created, but: %v", w.Name, err), Failed: true}, nil
	}
	outcome.Changes = value.Merge(made.info(), shadow.changes)
	return outcome, nil
}

func (w wantedUser) update(ctx context.Context, host *execution.Host, current *account) (execution.Outcome, error) {
	p := newPlan()
	wanted, err := w.identity(ctx, *current, host.Test)
	if err != nil {
		return execution.Outcome{}, err
	}
	p.add("usermod", w.usermodFlags(current, wanted), w.Name)
	before := current.info()
	for _, entry := range wanted.info().View() {
		if was, _ := before.Lookup(entry.Key); !value.Equal(was, entry.Value) {
			p.changes.SetEntry(entry)
		}
	}
	if err := w.plan(p, w.Name); err != nil {
		return execution.Outcome{}, err
	}
	needsHome := execution.UnlessOff(w.CreateHome) && isMissing(wanted.home)
	if needsHome {
		p.changes.Set("home", value.String(wanted.home))
	}
	if p.changes.Len() == 0 {
		return execution.Outcome{Comment: "User " + w.Name + " is present and up to date"}, nil
	}
	outcome, err := p.carryOut(ctx, host, "User "+w.Name+" is set to be changed", "Updated user "+w.Name)
	if err == nil && needsHome && !host.Test && isMissing(wanted.home) {
		err = makeHome(wanted)
	}
	return outcome, err
}

// isMissing is false for /nonexistent, which by convention must stay so.
func isMissing(home string) bool {
	_, err := os.Stat(home)
	return errors.Is(err, os.ErrNotExist) && filepath.IsAbs(home) && home != "/nonexistent"
}

func makeHome(a *account) error {
	attributes := safefile.Attributes{Mode: new(safefile.Mode(0o755))}
	if err := safefile.MakeFolders(filepath.Dir(filepath.Clean(a.home)), attributes); err != nil {
		return err
	}
	attributes.UID, attributes.GID = new(uint32(a.uid)), new(uint32(a.gid))
	return safefile.MakeFolders(a.home, attributes)
}

// identity returns the account as it should be. New ids need leave, as files keep the old ones.
func (w wantedUser) identity(ctx context.Context, a account, dryRun bool) (*account, error) {
	if w.UID != nil && *w.UID != a.uid {
		if !w.AllowUIDChange {
			return nil, fmt.Errorf("changing the uid from %d to %d leaves files with the old one; set allow_uid_change to do so", a.uid, *w.UID)
		}
		a.uid = *w.UID
	}
	oldPrimary := a.primary
	if w.GID != "" && number(w.GID) != a.gid {
		primary, err := findGroup(ctx, w.GID)
		if primary == nil && (err != nil || !dryRun) {
			return nil, cmp.Or(err, fmt.Errorf("the group %s is not present; add a group.present for it", w.GID))
		}
		primary = cmp.Or(primary, &group{name: w.GID, gid: number(w.GID)})
		if primary.gid != a.gid && !w.AllowGIDChange {
			return nil, fmt.Errorf("changing the gid from %d to %s leaves files with the old one; set allow_gid_change to do so", a.gid, w.GID)
		}
		a.gid, a.primary = primary.gid, primary.name
	}
	others := w.Groups
	if !execution.UnlessOff(w.RemoveGroups) {
		others = slices.Concat(others, a.others)
	}
	// To be listed in one's own group, or not, makes no difference.
	if a.primary != oldPrimary || !slices.Equal(set(others, a.primary), set(a.others, a.primary)) {
		a.others = set(others)
	}
	a.home, a.shell, a.gecos = cmp.Or(w.Home, a.home), cmp.Or(w.Shell, a.shell), w.gecos(a.gecos)
	return &a, nil
}

func (w wantedUser) usermodFlags(current, wanted *account) (f flags) {
	f.when(wanted.uid != current.uid, "--uid", strconv.FormatInt(wanted.uid, 10))
	f.when(wanted.uid != current.uid && !execution.UnlessOff(w.Unique), "--non-unique")
	f.when(wanted.gid != current.gid, "--gid", w.GID)
	f.when(!slices.Equal(wanted.others, current.others), "--groups", strings.Join(wanted.others, ","))
	f.when(wanted.home != current.home, "--home", wanted.home)
	f.when(wanted.home != current.home && w.MoveHome, "--move-home")
	f.when(wanted.shell != current.shell, "--shell", wanted.shell)
	f.when(wanted.gecos != current.gecos, "--comment", joinGecos(wanted.gecos))
	return f
}

type unwantedUser struct {
	Name  string `salt:"name"`
	Purge bool   `salt:"purge,remove"`
	Force bool   `salt:"force"`
}

func absent(ctx context.Context, host *execution.Host, u unwantedUser) (execution.Outcome, error) {
	current, err := findAccount(ctx, u.Name)
	if err = cmp.Or(checkName("user", u.Name), err); err != nil || current == nil {
		return execution.Outcome{Comment: "User " + u.Name + " is not present"}, err
	}
	var f flags
	f.when(u.Purge, "--remove")
	f.when(u.Force, "--force")
	p := newPlan()
	p.add("userdel", append(f, "--"), u.Name)
	p.changes.Set(u.Name, value.String("removed"))
	outcome, err := p.carryOut(ctx, host, "User "+u.Name+" set for removal", "Removed user "+u.Name)
	if err != nil || current.primary == "" {
		return outcome, err
	}
	own, err := findGroup(ctx, current.primary)
	if own == nil {
		p.changes.Set(current.primary+" group", value.String("removed"))
	}
	return outcome, err
}

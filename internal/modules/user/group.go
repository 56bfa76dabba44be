package user

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// wantedGroup is the arguments of group.present.
type wantedGroup struct {
	Name      string   `salt:"name"`
	GID       *int64   `salt:"gid"`
	System    bool     `salt:"system"`
	Add       []string `salt:"addusers"`
	Remove    []string `salt:"delusers"`
	Members   []string `salt:"members"`
	NonUnique bool     `salt:"non_unique"`
}

func (w wantedGroup) check() error {
	if w.Members != nil && len(w.Add)+len(w.Remove) > 0 {
		return errors.New("members lists everyone, so it cannot be used with addusers or delusers")
	}
	for _, name := range slices.Concat(w.Members, w.Add) {
		if err := checkName("user", name); err != nil {
			return err
		}
		if slices.Contains(w.Remove, name) {
			return fmt.Errorf("%s is in both addusers and delusers", name)
		}
	}
	return checkName("group", w.Name)
}

func groupPresent(ctx context.Context, host *execution.Host, w wantedGroup) (execution.Outcome, error) {
	current, err := findGroup(ctx, w.Name)
	if err = cmp.Or(w.check(), err); err != nil {
		return execution.Outcome{}, err
	}
	p, old := newPlan(), cmp.Or(current, &group{gid: -1})
	var f flags
	if w.GID != nil && *w.GID != old.gid {
		f.when(true, "--gid", strconv.FormatInt(*w.GID, 10))
		f.when(w.NonUnique, "--non-unique")
		p.changes.Set("gid", value.Int(*w.GID))
	}
	if current == nil {
		f.when(w.System, "--system")
		p.add("groupadd", append(f, "--"), w.Name)
		p.changes.Set("name", value.String(w.Name))
	} else {
		p.add("groupmod", f, w.Name)
	}
	w.planMembers(p, old.members)
	switch {
	case p.changes.Len() == 0:
		return execution.Outcome{Comment: "Group " + w.Name + " is present and up to date"}, nil
	case current != nil:
		return p.carryOut(ctx, host, "Group "+w.Name+" is set to be changed", "Updated group "+w.Name)
	}
	outcome, err := p.carryOut(ctx, host, "Group "+w.Name+" set to be added", "New group "+w.Name+" created")
	made, findErr := findGroup(ctx, w.Name)
	if made != nil {
		outcome.Changes = made.info()
	}
	if err = cmp.Or(err, findErr); err != nil {
		outcome.Comment, outcome.Failed = err.Error(), true
	}
	return outcome, nil
}

func (w wantedGroup) planMembers(p *plan, current []string) {
	members := set(slices.Concat(current, w.Add), w.Remove...)
	if w.Members != nil {
		members = set(w.Members)
	}
	if slices.Equal(members, set(current)) {
		return
	}
	p.changes.Set("members", value.Strings(members))
	// One at a time, since gpasswd refuses a whole list for one member who no longer exists.
	for _, name := range set(members, current...) {
		p.add("gpasswd", []string{"--add", name}, w.Name)
	}
	for _, name := range set(current, members...) {
		p.add("gpasswd", []string{"--delete", name}, w.Name)
	}
}

func groupAbsent(ctx context.Context, host *execution.Host, g nameParameters) (execution.Outcome, error) {
	current, err := findGroup(ctx, g.Name)
	if err = cmp.Or(checkName("group", g.Name), err); err != nil || current == nil {
		return execution.Outcome{Comment: "Group not present"}, err
	}
	p := newPlan()
	p.add("groupdel", []string{"--"}, g.Name)
	p.changes.Set(g.Name, value.String(""))
	return p.carryOut(ctx, host, "Group "+g.Name+" is set for removal", "Removed group "+g.Name)
}

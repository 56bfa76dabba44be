// Package user manages users, groups and passwords with the shadow tools.
//
// A password or its hash reaches a tool only on standard input, and never shows in changes or errors.
// Checking a local account runs no program.
package user

import (
	"context"
	"errors"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("user.info", "Describes a user, or returns an empty mapping.", describe(func(a *account) value.Value { return a.info() })),
			execution.Define("user.list_groups", "Lists a user's groups.", describe(func(a *account) value.Value { return value.Strings(a.groups()) })),
			execution.Define("user.primary_group", "Returns the name of a user's primary group.", primaryGroup),
			execution.Define("user.list_users", "Lists the names of all users.", listUsers),
			execution.Define("user.getent", "Describes every user.", allUsers),
			execution.Define("user.add", "Makes a user, with the arguments of user.present.", asFunction(present)),
			execution.Define("user.delete", "Removes a user.", asFunction(absent)),
			execution.Define("group.info", "Describes a group, or returns an empty mapping.", groupInfo),
			execution.Define("group.getent", "Describes every group.", allGroups),
			execution.Define("group.add", "Makes a group, with the arguments of group.present.", asFunction(groupPresent)),
			execution.Define("group.delete", "Removes a group.", asFunction(groupAbsent)),
			execution.Define("group.adduser", "Adds a user to a group.", membership(true)),
			execution.Define("group.deluser", "Takes a user out of a group.", membership(false)),
			execution.Define("shadow.info", "Returns a user's password hash and its ageing.", shadowInfo),
			execution.Define("shadow.set_password", "Sets a user's password hash.", setPassword),
			execution.Define("shadow.gen_password", "Returns the SHA-512 crypt hash of a password.", generateHash),
		},
		States: []*execution.State{
			execution.DefineState("user.present", "Keeps a user, with the settings given.", present).
				Ignoring("loginclass win_homedrive win_profile win_logonscript win_description").Refusing("local"),
			execution.DefineState("user.absent", "Keeps a user off the host.", absent).Refusing("local"),
			execution.DefineState("group.present", "Keeps a group, with the members given.", groupPresent).Refusing("local"),
			execution.DefineState("group.absent", "Keeps a group off the host.", groupAbsent).Refusing("local"),
		},
	}
}

// asFunction makes a function of a state. It returns True, or the state's failure as an error.
func asFunction[P any](state func(context.Context, *execution.Host, P) (execution.Outcome, error)) func(context.Context, *execution.Host, P) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, parameters P) (value.Value, error) {
		outcome, err := state(ctx, host, parameters)
		if outcome.Failed {
			err = errors.New(outcome.Comment)
		}
		return value.Bool(true), err
	}
}

type nameParameters struct {
	Name string `salt:"name"`
}

func describe(pick func(*account) value.Value) func(context.Context, *execution.Host, nameParameters) (value.Value, error) {
	return func(ctx context.Context, _ *execution.Host, p nameParameters) (value.Value, error) {
		found, err := findAccount(ctx, p.Name)
		return pick(found), err
	}
}

func primaryGroup(ctx context.Context, _ *execution.Host, p nameParameters) (value.Value, error) {
	found, err := findAccount(ctx, p.Name)
	if found == nil {
		return nil, errors.Join(err, errors.New("there is no user "+p.Name))
	}
	return value.String(found.primary), err
}

func listUsers(ctx context.Context, _ *execution.Host, _ struct{}) (value.Value, error) {
	rows, err := passwdTable().all(ctx)
	var names []string
	for _, row := range rows {
		names = append(names, row[0])
	}
	return value.Strings(set(names)), err
}

func allUsers(ctx context.Context, _ *execution.Host, _ struct{}) (value.Value, error) {
	rows, err := passwdTable().all(ctx)
	groups, groupErr := groupTable().all(ctx)
	users := value.NewList()
	for _, row := range rows {
		users.Items = append(users.Items, accountOf(row, groups).info())
	}
	return users, errors.Join(err, groupErr)
}

func groupInfo(ctx context.Context, _ *execution.Host, p nameParameters) (value.Value, error) {
	found, err := findGroup(ctx, p.Name)
	return found.info(), err
}

func allGroups(ctx context.Context, _ *execution.Host, _ struct{}) (value.Value, error) {
	rows, err := groupTable().all(ctx)
	groups := value.NewList()
	for _, row := range rows {
		groups.Items = append(groups.Items, groupOf(row).info())
	}
	return groups, err
}

type memberParameters struct {
	Group string `salt:"name"`
	User  string `salt:"username"`
}

func membership(member bool) func(context.Context, *execution.Host, memberParameters) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, p memberParameters) (value.Value, error) {
		if found, err := findGroup(ctx, p.Group); found == nil {
			return nil, errors.Join(err, errors.New("there is no group "+p.Group))
		}
		wanted := wantedGroup{Name: p.Group, Remove: []string{p.User}}
		if member {
			wanted.Add, wanted.Remove = wanted.Remove, nil
		}
		return asFunction(groupPresent)(ctx, host, wanted)
	}
}

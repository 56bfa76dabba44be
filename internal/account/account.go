// Package account finds users and groups by name. Go without cgo reads only the local files, so an
// account that is not in them is asked of getent, which also knows LDAP and the like.
package account

import (
	"context"
	"fmt"
	"os/exec"
	"os/user"
	"strings"
	"time"
)

const lookupLimit = 30 * time.Second

// User returns the user with a name.
func User(name string) (*user.User, error) {
	if found, err := user.Lookup(name); err == nil {
		return found, nil
	}
	if row := ask("passwd", name); len(row) == 7 {
		return &user.User{Username: row[0], Uid: row[2], Gid: row[3], Name: row[4], HomeDir: row[5]}, nil
	}
	return nil, fmt.Errorf("User %s is not available", name)
}

// Group returns the group with a name.
func Group(name string) (*user.Group, error) {
	if found, err := user.LookupGroup(name); err == nil {
		return found, nil
	}
	if row := ask("group", name); len(row) == 4 {
		return &user.Group{Name: row[0], Gid: row[2]}, nil
	}
	return nil, fmt.Errorf("Group %s is not available", name)
}

func ask(database, name string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	row, _ := exec.CommandContext(ctx, "getent", "--", database, name).Output()
	return strings.Split(strings.TrimSpace(string(row)), ":")
}

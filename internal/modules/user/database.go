package user

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// database is one of the system's tables of accounts.
type database struct {
	name   string
	fields int
}

func passwdTable() database { return database{"passwd", 7} }
func groupTable() database  { return database{"group", 4} }
func shadowTable() database { return database{"shadow", 9} }

func (d database) parse(text string) [][]string {
	var rows [][]string
	for _, line := range strings.Split(text, "\n") {
		if row := strings.Split(line, ":"); len(row) == d.fields {
			rows = append(rows, row)
		}
	}
	return rows
}

func (d database) local() ([][]string, error) {
	text, err := os.ReadFile("/etc/" + d.name)
	return d.parse(string(text)), err
}

// all includes what LDAP and the like add, if the host has getent to ask them with.
func (d database) all(ctx context.Context) ([][]string, error) {
	if _, ok := process.Find("getent"); !ok {
		return d.local()
	}
	text, err := process.Output(ctx, "getent", d.name)
	return d.parse(text), err
}

// find returns the row with a name or a numeric id, or nil. It runs no program for a local account.
func (d database) find(ctx context.Context, key string) ([]string, error) {
	rows, err := d.local()
	if err != nil {
		return nil, err
	}
	for _, column := range []int{0, 2} {
		if i := slices.IndexFunc(rows, func(row []string) bool { return row[column] == key }); i >= 0 {
			return rows[i], nil
		}
	}
	if _, ok := process.Find("getent"); !ok || key == "" || key[0] == '-' {
		return nil, nil
	}
	text, err := process.Output(ctx, "getent", d.name, key)
	if rows := d.parse(text); len(rows) > 0 {
		return rows[0], nil
	}
	if failure, ok := errors.AsType[*process.ExitError](err); ok && failure.Code <= 2 { // no such key, or table
		return nil, nil
	}
	return nil, err
}

// number gives -1 for an empty field, as the C library does.
func number(field string) int64 {
	n, err := strconv.ParseInt(field, 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// checkName refuses what the tools would read as an option, as several names, or as an id.
func checkName(kind, name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, ":, \t\r\n") || number(name) >= 0 {
		return fmt.Errorf("%q cannot be the name of a %s", name, kind)
	}
	return nil
}

type group struct {
	name, password string
	gid            int64
	members        []string
}

func groupOf(row []string) *group {
	return &group{name: row[0], password: row[1], gid: number(row[2]), members: strings.FieldsFunc(row[3], func(r rune) bool { return r == ',' })}
}

// findGroup returns nil if there is none.
func findGroup(ctx context.Context, key string) (*group, error) {
	row, err := groupTable().find(ctx, key)
	if row == nil {
		return nil, err
	}
	return groupOf(row), nil
}

func (g *group) info() *value.Map {
	info := value.NewMap()
	if g != nil {
		info.Set("name", value.String(g.name))
		info.Set("passwd", value.String(g.password))
		info.Set("gid", value.Int(g.gid))
		info.Set("members", value.Strings(g.members))
	}
	return info
}

// gecosNames lists the parts of an account's comment field, in order.
func gecosNames() [5]string {
	return [5]string{"fullname", "roomnumber", "workphone", "homephone", "other"}
}

type account struct {
	name, password, home, shell string
	uid, gid                    int64
	gecos                       [5]string
	// primary is the name of the group with gid, and others are the local groups that list the user.
	primary string
	others  []string
}

func accountOf(row []string, groups [][]string) *account {
	a := &account{name: row[0], password: row[1], uid: number(row[2]), gid: number(row[3]), home: row[5], shell: row[6]}
	copy(a.gecos[:], strings.SplitN(row[4], ",", len(a.gecos)))
	for _, row := range groups {
		g := groupOf(row)
		if g.gid == a.gid && a.primary == "" {
			a.primary = g.name
		}
		if slices.Contains(g.members, a.name) {
			a.others = append(a.others, g.name)
		}
	}
	return a
}

// findAccount returns nil if there is none.
func findAccount(ctx context.Context, name string) (*account, error) {
	row, err := passwdTable().find(ctx, name)
	if row == nil {
		return nil, err
	}
	groups, err := groupTable().local()
	return accountOf(row, groups), err
}

// set returns the names sorted, each once, less some.
func set(names []string, without ...string) []string {
	kept := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" || slices.Contains(without, name) })
	slices.Sort(kept)
	return slices.Compact(kept)
}

func (a *account) groups() []string {
	if a == nil {
		return nil
	}
	return set(append([]string{a.primary}, a.others...))
}

func (a *account) info() *value.Map {
	info := value.NewMap()
	if a == nil {
		return info
	}
	info.Set("name", value.String(a.name))
	info.Set("passwd", value.String(a.password))
	info.Set("uid", value.Int(a.uid))
	info.Set("gid", value.Int(a.gid))
	info.Set("groups", value.Strings(a.groups()))
	info.Set("home", value.String(a.home))
	info.Set("shell", value.String(a.shell))
	for i, name := range gecosNames() {
		info.Set(name, value.String(a.gecos[i]))
	}
	return info
}

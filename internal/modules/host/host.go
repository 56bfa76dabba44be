// Package host keeps names in /etc/hosts. It leaves every other line as it is.
package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's states.
func Module() execution.Module {
	return execution.Module{States: []*execution.State{
		execution.DefineState("host.present", "Gives a name one or more addresses in /etc/hosts.", present),
		execution.DefineState("host.absent", "Removes a name from addresses in /etc/hosts.", absent),
	}}
}

// line is one line of the file. Its address is empty if it is no entry.
type line struct {
	text, address, comment string
	names                  []string
}

func parseLine(text string) *line {
	entry, comment, _ := strings.Cut(text, "#")
	if fields := strings.Fields(entry); len(fields) > 1 {
		return &line{text: text, address: fields[0], names: fields[1:], comment: strings.TrimSpace(comment)}
	}
	return &line{text: text}
}

func (l *line) rewrite() {
	if l.text = l.address + "\t\t" + strings.Join(l.names, " "); l.comment != "" {
		l.text += "\t\t# " + l.comment
	}
}

func (l *line) drop(name string) {
	l.names = slices.DeleteFunc(l.names, func(other string) bool { return other == name })
	l.rewrite()
}

func (l *line) hasAddress(address string) bool {
	mine, err := netip.ParseAddr(l.address)
	theirs, _ := netip.ParseAddr(address)
	return err == nil && mine == theirs
}

type pair struct {
	Name      string   `salt:"name"`
	Addresses []string `salt:"ip"`
}

func (p pair) validate() error {
	if len(strings.Fields(p.Name)) != 1 || strings.ContainsAny(p.Name, "# \t\r\n") || len(p.Addresses) == 0 {
		return errors.New("needs one host name, without blanks, and an ip")
	}
	for _, address := range p.Addresses {
		if _, err := netip.ParseAddr(address); err != nil || strings.ContainsAny(address, "# \t\r\n") {
			return fmt.Errorf("invalid IP Address for %s (%s)", p.Name, address)
		}
	}
	return nil
}

// table is the file during one state.
type table struct {
	lines   []*line
	outcome execution.Outcome
}

func (t *table) note(kind, address, what string) {
	addition := value.NewMap()
	addition.Set(address, value.Strings([]string{what}))
	t.outcome.Changes.Branch(kind).Update(addition, true)
}

func (p pair) edit(host *execution.Host, state string, change func(*table)) (execution.Outcome, error) {
	path := "/etc/hosts"
	if configured, ok := host.Options.Get("hosts.file"); ok {
		path = value.Text(configured)
	}
	file, err := textfile.Read(path)
	if err = errors.Join(p.validate(), err); err != nil {
		return execution.Outcome{}, err
	}
	t := &table{outcome: execution.Outcome{Changes: value.NewMap()}}
	for _, text := range textfile.Lines(file.Text) {
		t.lines = append(t.lines, parseLine(text))
	}
	change(t)
	verb := "is now"
	switch {
	case t.outcome.Changes.Len() == 0:
		verb = "already"
	case host.Test:
		verb = "would be"
	default:
		var kept []string
		for _, l := range t.lines {
			if l.address == "" || len(l.names) > 0 {
				kept = append(kept, l.text)
			}
		}
		err = safefile.WriteText(path, file.Encode(textfile.Join(kept)), safefile.Options{New: safefile.Attributes{Mode: new(safefile.Mode(0o644))}})
	}
	if err != nil {
		return execution.Outcome{}, err
	}
	t.outcome.Comment = fmt.Sprintf("Host %s (%s) %s %s", p.Name, strings.Join(p.Addresses, ", "), verb, state)
	return t.outcome, nil
}

func present(_ context.Context, host *execution.Host, p struct {
	pair
	Comment string `salt:"comment"`
	Clean   bool   `salt:"clean"`
}) (execution.Outcome, error) {
	return p.edit(host, "present", func(t *table) {
		for _, l := range t.lines {
			switch {
			case !slices.Contains(l.names, p.Name) || slices.ContainsFunc(p.Addresses, l.hasAddress):
			case p.Clean:
				l.drop(p.Name)
				t.note("removed", l.address, p.Name)
			default:
				t.outcome.Warnings = append(t.outcome.Warnings,
					fmt.Sprintf("Host %s also has the address %s; add that to ip, or set clean to True to remove it", p.Name, l.address))
			}
		}
		for _, address := range p.Addresses {
			t.add(address, p.Name, strings.Join(strings.Fields(p.Comment), " "))
		}
	})
}

func (t *table) add(address, name, comment string) {
	at := slices.IndexFunc(t.lines, func(l *line) bool { return l.hasAddress(address) && slices.Contains(l.names, name) })
	if at < 0 {
		if at = slices.IndexFunc(t.lines, func(l *line) bool { return l.hasAddress(address) }); at < 0 {
			at, t.lines = len(t.lines), append(t.lines, &line{address: address})
		}
		t.lines[at].names = append(t.lines[at].names, name)
		t.lines[at].rewrite()
		t.note("added", address, name)
	}
	if l := t.lines[at]; comment != "" && l.comment != comment {
		l.comment = comment
		l.rewrite()
		t.note("comment_added", address, comment)
	}
}

func absent(_ context.Context, host *execution.Host, p pair) (execution.Outcome, error) {
	return p.edit(host, "absent", func(t *table) {
		for _, l := range t.lines {
			if slices.Contains(l.names, p.Name) && slices.ContainsFunc(p.Addresses, l.hasAddress) {
				l.drop(p.Name)
				t.outcome.Changes.Set("host", value.String(p.Name))
			}
		}
	})
}

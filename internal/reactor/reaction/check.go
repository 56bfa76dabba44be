package reaction

import (
	"context"
	"strings"

	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// Checked is what Check found for one rule.
type Checked struct {
	Rule
	// Found names the files that exist.
	Found []string
	// Problems each have a file and a line.
	Problems []error
}

var literalCall = lazy.Regexp(`^\s+(local|cmd|runner|wheel|caller)\.(\w+\.\w+)\s*:`)

// Check reads each rule's files and runs no template. It finds missing files, mistakes of syntax, and
// the functions that are spelt out in a file and that find refuses. An error is about the settings.
func Check(ctx context.Context, master settings.Master, find func(client Client, function string) error) ([]Checked, error) {
	s, err := ReadSettings(master)
	if err != nil {
		return nil, err
	}
	tree := fileserver.NewRoots(master.FileRoots).Snapshot()
	checked := make([]Checked, len(s.Rules))
	for i, rule := range s.Rules {
		c := Checked{Rule: rule}
		for _, reference := range rule.Files {
			sources, problems := s.read(ctx, tree, reference)
			c.Problems = append(c.Problems, problems...)
			for _, file := range sources {
				c.Found = append(c.Found, file.name)
				if err := render.CheckSyntax(ctx, master.Options, file.name, file.text); err != nil {
					c.Problems = append(c.Problems, err)
				}
				c.Problems = append(c.Problems, file.unknownFunctions(find)...)
			}
		}
		checked[i] = c
	}
	return checked, nil
}

func (file source) unknownFunctions(find func(Client, string) error) (problems []error) {
	for i, line := range strings.Split(file.text, "\n") {
		if named := literalCall().FindStringSubmatch(line); named != nil {
			client, _ := clientNamed(named[1])
			if err := find(client, named[2]); err != nil {
				problems = append(problems, value.Errorf(value.Pos{File: file.name, Line: i + 1}, "%v", err))
			}
		}
	}
	return problems
}

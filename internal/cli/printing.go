package cli

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/value"
)

// printing is the output flags, and where they lead.
type printing struct {
	output.Flags
	// usual and states are how a command's results look unless the flags say otherwise.
	usual  string
	states output.StateLayout

	// format is the one that the flags ask for, if any.
	format  string
	printer *output.Printer
	to      io.WriteCloser
}

// saltSpellings accepts Salt's other names for flags and, as Salt does, the start of just one name.
func saltSpellings(flags *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "assume-yes":
		name = "yes"
	case "batch":
		name = "batch-size"
	}
	spelt := output.SaltSpelling(flags, name)
	// Before parsing, the name is one that is being defined.
	if !flags.Parsed() {
		return spelt
	}
	var longer []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, string(spelt)) {
			longer = append(longer, flag.Name)
		}
	})
	if len(longer) == 1 {
		return pflag.NormalizedName(longer[0])
	}
	return spelt
}

func (p *printing) open(stdout io.Writer) (err error) {
	p.format = p.Format()
	if p.printer, err = p.Printer(p.usual, p.states, stdout); err != nil {
		return usageError("%v", err)
	}
	to, err := p.Open(stdout)
	if err == nil {
		p.to = to
	}
	return err
}

func (p *printing) print(document value.Value) error { return p.printer.Print(p.to, document) }

// forPeople reports whether the output is the default one, which a command may word in its own way.
func (p *printing) forPeople() bool { return p.format == "" || p.format == "nested" }

func (p *printing) close() error {
	if p.to == nil {
		return nil
	}
	return p.to.Close()
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

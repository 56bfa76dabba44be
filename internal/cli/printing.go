package cli

import (
	"io"
	"os"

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

// saltSpellings accepts Salt's other names for flags.
func saltSpellings(flags *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "assume-yes" {
		name = "yes"
	}
	return output.SaltSpelling(flags, name)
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

package cli

import (
	"cmp"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/value"
)

// printing is the output flags, and where they lead.
type printing struct {
	format, path        string
	indent              int
	appending           bool
	noColor, forceColor bool
	flags               *pflag.FlagSet

	printer *output.Printer
	to      io.Writer
	file    *os.File
}

func (p *printing) addFlags(flags *pflag.FlagSet) {
	p.flags = flags
	flags.StringVar(&p.format, "out", "", "the output `format`: nested, json, yaml, txt, raw or quiet")
	flags.IntVar(&p.indent, "out-indent", 0, "indent json and yaml by `N`; -1 gives one line")
	flags.StringVar(&p.path, "out-file", "", "write the output to a `file`")
	flags.BoolVar(&p.appending, "out-file-append", false, "add to that file")
	flags.BoolVar(&p.noColor, "no-color", false, "use no colours")
	flags.BoolVar(&p.forceColor, "force-color", false, "use colours even without a terminal")
}

// saltSpellings accepts Salt's other names for flags.
func saltSpellings(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "output", "output-indent", "output-file", "output-file-append":
		name = "out" + name[len("output"):]
	case "no-colour":
		name = "no-color"
	case "assume-yes":
		name = "yes"
	}
	return pflag.NormalizedName(name)
}

func (p *printing) open(stdout io.Writer) (err error) {
	options := output.Options{Color: p.forceColor || p.path == "" && !p.noColor && isTerminal(stdout) && os.Getenv("NO_COLOR") == ""}
	if p.flags.Changed("out-indent") {
		options.Indent = &p.indent
	}
	if p.printer, err = output.New(p.format, options); err != nil {
		return usageError("%v", err)
	}
	if p.to = stdout; p.path != "" {
		mode := os.O_TRUNC
		if p.appending {
			mode = os.O_APPEND
		}
		p.file, err = os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
		p.to = p.file
	}
	return err
}

func (p *printing) print(document value.Value) error { return p.printer.Print(p.to, document) }

// forPeople reports whether the output is the default one, which a command may word in its own way.
func (p *printing) forPeople() bool { return cmp.Or(p.format, "nested") == "nested" }

func (p *printing) close() error {
	if p.file == nil {
		return nil
	}
	return p.file.Close()
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

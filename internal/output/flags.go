package output

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// Flags is Salt's output flags.
type Flags struct {
	format, path        string
	indent              int
	appending           bool
	noColor, forceColor bool
	stateOutput         string
	stateVerbose        string
	set                 *pflag.FlagSet
}

// AddTo declares the flags.
func (f *Flags) AddTo(set *pflag.FlagSet) {
	f.set = set
	set.StringVar(&f.format, "out", "", "the output `format`: nested, highstate, json, yaml, txt, raw or quiet")
	set.IntVar(&f.indent, "out-indent", 0, "indent json and yaml by `N`; -1 gives one line")
	set.StringVar(&f.path, "out-file", "", "write the output to a `file`")
	set.BoolVar(&f.appending, "out-file-append", false, "add to that file")
	set.BoolVar(&f.noColor, "no-color", false, "use no colours")
	set.BoolVar(&f.forceColor, "force-color", false, "use colours even without a terminal")
	set.StringVar(&f.stateOutput, "state-output", "", "the `layout` of states: full, terse, mixed, changes or filter")
	set.StringVar(&f.stateVerbose, "state-verbose", "", "`False` leaves out the states that needed no change")
}

// SaltSpelling maps Salt's other names for the flags to theirs.
func SaltSpelling(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "output", "output-indent", "output-file", "output-file-append":
		name = "out" + name[len("output"):]
	case "no-colour", "force-colour":
		name = strings.TrimSuffix(name, "ur") + "r"
	case "state_output", "state_verbose":
		name = strings.ReplaceAll(name, "_", "-")
	}
	return pflag.NormalizedName(name)
}

// Format returns the format that the flags ask for, or none.
func (f *Flags) Format() string { return f.format }

// Printer returns the printer that the flags ask for. They override the usual format and layout.
func (f *Flags) Printer(usual string, states StateLayout, stdout io.Writer) (*Printer, error) {
	file, isFile := stdout.(*os.File)
	onTerminal := f.path == "" && isFile && term.IsTerminal(int(file.Fd()))
	options := Options{Color: f.forceColor || onTerminal && !f.noColor && os.Getenv("NO_COLOR") == "", States: states}
	if f.set.Changed("out-indent") {
		options.Indent = &f.indent
	}
	options.States.Mode = cmp.Or(f.stateOutput, states.Mode)
	if f.stateVerbose != "" {
		verbose := !strings.EqualFold(f.stateVerbose, "false")
		options.States.Verbose = &verbose
	}
	return New(cmp.Or(f.format, usual), options)
}

// Open returns where the output goes: the file that the flags name, else stdout, which Close leaves open.
func (f *Flags) Open(stdout io.Writer) (io.WriteCloser, error) {
	if f.path == "" {
		return keptOpen{stdout}, nil
	}
	mode := os.O_TRUNC
	if f.appending {
		mode = os.O_APPEND
	}
	return os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// command is what --help says of a program or of one of its subcommands.
type command struct {
	words   []string
	summary string
	// hasOwnHelp is false where --help gives that of the program, whose flags then apply.
	hasOwnHelp bool
	synopses   []synopsis
	// description and examples are lines as they were printed.
	description, examples []string
	flags                 []flag
	commands              []*command
}

type synopsis struct{ line, text string }

type flag struct {
	// names has the dashes, and the short name first.
	names []string
	// value names what the flag takes, if anything.
	value, text string
}

func (c *command) name() string { return c.words[len(c.words)-1] }
func (c *command) page() string { return strings.Join(c.words, "-") }

// learn asks a command for its help, and then each command that the answer lists.
func (c *command) learn(run func(words []string) (string, error), parentHelp string) error {
	help, err := run(slices.Concat(c.words, []string{"--help"}))
	if c.hasOwnHelp = help != parentHelp; err != nil || !c.hasOwnHelp {
		return err
	}
	if c.parse(help); c.summary == "" {
		return fmt.Errorf("`%s --help` does not start by saying what the command is for", strings.Join(c.words, " "))
	}
	for _, sub := range c.commands {
		if err := sub.learn(run, help); err != nil {
			return err
		}
		if !sub.hasOwnHelp {
			sub.flags = c.flags
		}
	}
	return nil
}

var (
	heading = regexp.MustCompile(`^(Usage|Examples|Available Commands|Flags|Global Flags)(?::| of .*:)(.*)$`)
	// flagLine is a flag as pflag prints it, or as package flag does, which has the text on the next line.
	flagLine = regexp.MustCompile(`^ +(?:(-\w), )?(--?\w[\w-]*)(?: (\S+(?: \S+)*))?(?:  +(.*))?$`)
	gap      = regexp.MustCompile(`  +`)
	subword  = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

// parse reads help as cobra and Natron's own commands lay it out. What it does not know goes into the description.
func (c *command) parse(help string) {
	section := ""
	for line := range strings.SplitSeq(help, "\n") {
		if found := heading.FindStringSubmatch(line); found != nil {
			if section, line = found[1], found[2]; line == "" {
				continue
			}
		}
		text := strings.TrimSpace(line)
		if text != "" && line[0] != ' ' {
			section = ""
		}
		switch found := flagLine.FindStringSubmatch(line); {
		case section == "Examples":
			c.examples = append(c.examples, line)
		case found != nil:
			c.flags, section = append(c.flags, flag{names: strings.Fields(found[1] + " " + found[2]), value: found[3], text: found[4]}), "Flags"
		case text == "" && section != "", strings.HasPrefix(line, `Use "`):
		case strings.HasSuffix(section, "Flags") && len(c.flags) > 0:
			last := &c.flags[len(c.flags)-1]
			last.text = strings.TrimSpace(last.text + " " + text)
		case section == "Usage":
			c.addSynopsis(text)
		case section == "Available Commands":
			name, summary, _ := strings.Cut(text, " ")
			c.addCommand(name, strings.TrimSpace(summary))
		case c.summary == "":
			c.summary = text
		case text != c.summary:
			c.description = append(c.description, line)
		}
	}
}

func (c *command) addSynopsis(text string) {
	columns := append(gap.Split(text, 2), "")
	c.synopses = append(c.synopses, synopsis{line: columns[0], text: columns[1]})
	if words := strings.Fields(columns[0]); columns[1] != "" && len(words) > len(c.words) && subword.MatchString(words[len(c.words)]) {
		c.addCommand(words[len(c.words)], columns[1])
	}
}

func (c *command) addCommand(name, summary string) {
	if name != "help" {
		c.commands = append(c.commands, &command{words: slices.Concat(c.words, []string{name}), summary: summary})
	}
}

package main

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// These scripts complete a subcommand as the first word, each command's flags, and otherwise files.

func bashCompletion(name string, c *command) string {
	flagNames := func(c *command) string {
		var names []string
		for _, flag := range c.flags {
			names = append(names, flag.names...)
		}
		return shellescape.Quote(strings.Join(names, " "))
	}
	var cases, commands string
	for _, sub := range c.commands {
		cases += fmt.Sprintf("\t%s) words=%s ;;\n", sub.name(), flagNames(sub))
		commands += " " + sub.name()
	}
	return fmt.Sprintf(`%[1]s() {
	local words current=${COMP_WORDS[COMP_CWORD]}
	case ${COMP_WORDS[1]} in
%[3]s	*) words=%[4]s ;;
	esac
	if [[ $current != -* ]]; then
		words=
		((COMP_CWORD > 1)) || words=%[5]s
	fi
	COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F %[1]s %[2]s
`, "_"+strings.ReplaceAll(name, "-", "_"), name, cases, flagNames(c), shellescape.Quote(strings.TrimSpace(commands)))
}

func zshCompletion(name string, c *command) string {
	script := "#compdef " + name + "\n"
	if len(c.commands) == 0 {
		return script + zshArguments(c)
	}
	var cases, commands string
	for _, sub := range c.commands {
		cases += sub.name() + ")\n\tshift words; (( CURRENT-- ))\n\t" + zshArguments(sub) + "\t;;\n"
		commands += "\t" + shellescape.Quote(sub.name()+":"+sub.summary) + "\n"
	}
	return script + "local -a subcommands=(\n" + commands + ")\n" +
		"if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then\n\t_describe command subcommands\n\treturn\nfi\n" +
		"case $words[2] in\n" + cases + "*)\n\t" + zshArguments(c) + "\t;;\nesac\n"
}

func zshArguments(c *command) string {
	special := strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `:`, `\:`)
	call := "_arguments"
	for _, flag := range c.flags {
		for _, name := range flag.names {
			spec := "*" + name + "[" + special.Replace(flag.text) + "]"
			if flag.value != "" {
				spec += ":" + special.Replace(flag.value) + ":_default"
			}
			call += " \\\n\t\t" + shellescape.Quote(spec)
		}
	}
	return call + " '*:argument:_default'\n"
}

func fishCompletion(name string, c *command) string {
	var script strings.Builder
	quote := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'" }
	addFlags := func(condition string, c *command) {
		for _, flag := range c.flags {
			fmt.Fprintf(&script, "complete -c %s -n %s", name, quote(condition))
			for _, dashed := range flag.names {
				// To fish, a long name after one dash is an old-style option, and a single letter is one too.
				if long, isLong := strings.CutPrefix(dashed, "--"); isLong {
					script.WriteString(" -l " + long)
				} else {
					script.WriteString(" -o " + dashed[1:])
				}
			}
			if flag.value != "" {
				script.WriteString(" -r")
			}
			script.WriteString(" -d " + quote(flag.text) + "\n")
		}
	}
	noCommand := "not __fish_seen_subcommand_from"
	for _, sub := range c.commands {
		fmt.Fprintf(&script, "complete -c %s -n __fish_use_subcommand -f -a %s -d %s\n", name, sub.name(), quote(sub.summary))
		addFlags("__fish_seen_subcommand_from "+sub.name(), sub)
		noCommand += " " + sub.name()
	}
	addFlags(noCommand, c)
	return script.String()
}

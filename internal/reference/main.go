// Command reference writes docs/functions.md from the tables of the minion, the master and Jinja.
package main

//go:generate go run .

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/runner"
	"github.com/natron-fleet/natron/internal/state/written"
)

const path = "../../docs/functions.md"

const introduction = `<!-- Written by "go generate ./internal/reference". Do not edit. -->

# Functions

Everything that a minion can run: [states](#states), [execution functions](#execution-functions) and [Jinja](#jinja).
And what the master can: [runners](#runners), [wheel functions](#wheel-functions) and [orchestration](#orchestration).
Arguments mean what they mean in Salt 3006. [states.md](states.md) says how states are applied.
`

func main() {
	if err := os.WriteFile(path, []byte(page()), 0o644); err != nil {
		log.Fatal(err)
	}
}

func page() string {
	var out strings.Builder
	out.WriteString(introduction)
	fmt.Fprintf(&out, "\n## States\n\nAn ignored argument has nothing to change in Natron. A refused one fails the state when it is set. "+
		"Every state also takes %s.\n", code(written.Keywords()))
	writeStates(&out, modules.All())
	out.WriteString("\n## Execution functions\n\nThese serve `natron exec`, `natron-minion call`, `module.run` and a template's `salt[...]`. " +
		"Arguments may be given by name, or in this order.\n")
	writeFunctions(&out, modules.All(), "functions")
	runners, wheels, orchestration := runner.Reference()
	out.WriteString("\n## Runners\n\nThese run on the master, for `natron run`, reactors and orchestrations. See [runners.md](runners.md).\n")
	writeFunctions(&out, runners, "runners")
	out.WriteString("\n## Wheel functions\n\nThese run on the master, for reactors and `salt.wheel`.\n")
	writeFunctions(&out, wheels, "wheel functions")
	out.WriteString("\n## Orchestration\n\nOnly an [orchestration](runners.md#orchestration) has these.\n")
	writeStates(&out, orchestration)
	writeFunctions(&out, orchestration, "functions of an orchestration")
	out.WriteString("\n## Jinja\n")
	for _, section := range jinja.Reference() {
		names := section.Signatures
		if len(names) == 0 {
			names = section.Names
		}
		fmt.Fprintf(&out, "\n### %s\n\n%s\n", section.Title, code(names))
	}
	return out.String()
}

func writeStates(out *strings.Builder, table *execution.Table) {
	states := table.States()
	writeTables(out, slices.Collect(maps.Keys(states)), "states", func(name string) (string, string) {
		s := states[name]
		arguments := describeArguments(s.Parameters(), s.Open)
		if s.Ignored != "" {
			arguments += "<br>Ignored: " + code(strings.Fields(s.Ignored))
		}
		if s.Unsupported != "" {
			arguments += "<br>Refused: " + code(strings.Fields(s.Unsupported))
		}
		if s.OnWatch != nil {
			return s.Doc + " Acts on `watch` and `listen`.", arguments
		}
		return s.Doc, arguments
	})
}

func writeFunctions(out *strings.Builder, table *execution.Table, kind string) {
	functions := table.Functions()
	writeTables(out, slices.Collect(maps.Keys(functions)), kind, func(name string) (string, string) {
		return functions[name].Doc, describeArguments(functions[name].Parameters(), functions[name].Open)
	})
}

// writeTables writes one table for each module.
func writeTables(out *strings.Builder, names []string, kind string, describe func(name string) (doc, arguments string)) {
	slices.Sort(names)
	previous := ""
	for _, name := range names {
		if module, _, _ := strings.Cut(name, "."); module != previous {
			previous = module
			fmt.Fprintf(out, "\n### %s %s\n\n| Name | What it does | Arguments |\n|---|---|---|\n", module, kind)
		}
		doc, arguments := describe(name)
		fmt.Fprintf(out, "| `%s` | %s | %s |\n", name, strings.ReplaceAll(doc, "|", `\|`), arguments)
	}
}

func describeArguments(names []string, open bool) string {
	if open {
		return strings.TrimPrefix(code(names)+", any others", ", ")
	}
	return code(names)
}

func code(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

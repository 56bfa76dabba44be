package main

import (
	"fmt"
	"slices"
	"strings"
)

// roff builds a page. Only its requests are markup: all text goes through escape.
type roff struct{ strings.Builder }

func (r *roff) request(format string, args ...any) { fmt.Fprintf(r, format+"\n", args...) }
func (r *roff) text(text string)                   { r.request(`\&%s`, escape(text)) }

// escape also keeps hyphens and quotes as they are typed, so that a command can be copied from the page.
func escape(text string) string {
	var escaped strings.Builder
	for _, letter := range strings.NewReplacer(`\`, `\e`, `-`, `\-`, `'`, `\(aq`, "`", `\(ga`, `~`, `\(ti`, `^`, `\(ha`).Replace(text) {
		if letter < 0x80 {
			escaped.WriteRune(letter)
		} else {
			fmt.Fprintf(&escaped, `\[u%04X]`, letter)
		}
	}
	return escaped.String()
}

func bold(text string) string { return `\fB` + escape(text) + `\fR` }

func (r *roff) item(tag, text string) {
	r.request(".TP\n%s", tag)
	if text != "" {
		r.text(text)
	}
}

// prose fills paragraphs, and keeps indented lines as they are.
func (r *roff) prose(lines []string) {
	for paragraph := range strings.SplitSeq(strings.Trim(strings.Join(lines, "\n"), "\n"), "\n\n") {
		if !strings.HasSuffix(r.String(), "\"\n") {
			r.request(".PP")
		}
		for line := range strings.SplitSeq(paragraph, "\n") {
			if strings.TrimSpace(line) != line {
				r.request(".nf\n\\&%s\n.fi", escape(strings.ReplaceAll(line, "\t", "  ")))
			} else {
				r.text(line)
			}
		}
	}
}

func manPage(c *command, version string) string {
	var r roff
	r.request(`.TH %s 1 "" "Natron %s" "Natron manual"`+"\n.nh\n.ad l", escape(strings.ToUpper(c.page())), escape(version))
	r.request(".SH NAME\n%s \\- %s", c.page(), escape(strings.ToLower(c.summary[:1])+c.summary[1:]))
	r.synopsis(c)
	r.section("DESCRIPTION", c.description)
	r.commands(c)
	r.options(c)
	r.section("EXAMPLES", c.examples)
	r.seeAlso(c)
	return strings.ReplaceAll(r.String(), ".fi\n.nf\n", "")
}

func (r *roff) section(title string, lines []string) {
	if strings.TrimSpace(strings.Join(lines, "")) != "" {
		r.request(`.SH "%s"`, title)
		r.prose(lines)
	}
}

func (r *roff) synopsis(c *command) {
	r.request(".SH SYNOPSIS")
	name, forms := strings.Join(c.words, " "), c.synopses
	if len(forms) == 0 {
		forms = []synopsis{{line: name + " [flags]"}}
	}
	for _, form := range forms {
		r.item(bold(name)+escape(strings.TrimPrefix(form.line, name)), form.text)
	}
}

// commands lists those that the synopsis has not.
func (r *roff) commands(c *command) {
	if len(c.commands) > 0 && !slices.ContainsFunc(c.synopses, func(form synopsis) bool { return form.text != "" }) {
		r.request(".SH COMMANDS")
		for _, sub := range c.commands {
			r.item(bold(sub.name()), sub.summary)
		}
	}
}

func (r *roff) options(c *command) {
	if len(c.flags) > 0 {
		r.request(".SH OPTIONS")
	}
	for _, flag := range c.flags {
		tag := bold(strings.Join(flag.names, ", "))
		if flag.value != "" {
			tag += ` \fI` + escape(flag.value) + `\fR`
		}
		r.item(tag, flag.text)
	}
}

func (r *roff) seeAlso(c *command) {
	pages := slices.DeleteFunc(programs(), func(program string) bool { return program == c.page() })
	for _, sub := range c.commands {
		if sub.hasOwnHelp {
			pages = append(pages, sub.page())
		}
	}
	for i, page := range pages {
		pages[i] = bold(page) + "(1)"
	}
	r.request(".SH SEE ALSO\n%s\n.PP", strings.Join(pages, ",\n"))
	r.text("The full manual is in the folder docs of the source, and of share/doc/natron in a package or an archive.")
}

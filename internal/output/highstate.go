package output

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

const (
	red      = "\x1b[0;31m"
	lightRed = "\x1b[0;1;31m"
	// margin is where the values of a state's fields start.
	margin = "              "
)

// StateLayout holds Salt's settings for the highstate format. value.Decode fills it from a configuration.
type StateLayout struct {
	// Mode is full, terse, mixed, changes or filter. With _id after it, a state's ID stands for its name.
	Mode string `salt:"state_output"`
	// Verbose, if false, leaves out the states that succeeded with no change.
	Verbose *bool `salt:"state_verbose"`
	// Terse and Exclude list the results (True, False, None) that filter shortens and leaves out.
	Terse   []string `salt:"state_output_terse"`
	Exclude []string `salt:"state_output_exclude"`
}

func (l StateLayout) mode() string {
	return strings.TrimSuffix(cmp.Or(strings.ToLower(l.Mode), "full"), "_id")
}

// FormatFor returns the format that a function's results get when none is asked for.
func FormatFor(function string) string {
	switch function {
	case "state.apply", "state.highstate", "state.sls", "state.sls_id", "state.top", "state.single", "state.test":
		return "highstate"
	}
	return "nested"
}

// Unwrap opens a runner's result that names its own format, as {outputter: FORMAT, data: ...} does.
// The format of any other is empty.
func Unwrap(result value.Value) (format string, data value.Value) {
	fields, _ := result.(*value.Map)
	named, _ := fields.Get("outputter")
	name, isText := named.(value.String)
	if data, ok := fields.Get("data"); ok && isText {
		return string(name), data
	}
	return "", result
}

// compileErrors returns the messages of a run that did not start, or nil if v is anything else.
func compileErrors(v value.Value) (messages []value.String) {
	if list, ok := v.(*value.List); ok {
		for _, item := range list.Items {
			message, ok := item.(value.String)
			if !ok {
				return nil
			}
			messages = append(messages, message)
		}
	}
	return messages
}

type highstateWriter struct {
	Options
	lines []string
}

func renderHighstate(v value.Value, o Options) string {
	hosts, ok := v.(*value.Map)
	if !ok {
		return renderNested(v, o.Color)
	}
	w := highstateWriter{Options: o}
	for _, host := range hosts.View() {
		if states, ok := ReadStates(host.Value); ok {
			w.host(safeKey(host.Key), states)
		} else if messages := compileErrors(host.Value); messages != nil {
			w.line("", lightRed, safeKey(host.Key)+":")
			w.line("    ", lightRed, "Data failed to compile:")
			for _, message := range messages {
				w.line("", lightRed, "----------\n    "+strings.Join(safeLines(message), "\n    "))
			}
		} else {
			alone := value.NewMap()
			alone.SetEntry(host)
			w.lines = append(w.lines, strings.TrimSuffix(renderNested(alone, o.Color), "\n"))
		}
	}
	return strings.Join(w.lines, "\n")
}

func (w *highstateWriter) paint(color, text string) string {
	if w.Color {
		return color + text + reset
	}
	return text
}

func (w *highstateWriter) line(indent, color, text string) {
	w.lines = append(w.lines, indent+w.paint(color, text))
}

func (w *highstateWriter) host(name string, states []State) {
	heading, color := len(w.lines), green
	w.lines = append(w.lines, "")
	for _, s := range states {
		if s.Result != "True" {
			color = s.color()
		}
		w.state(s)
	}
	w.lines[heading] = w.paint(color, name+":")
	w.summary(name, states)
}

func (s State) color() string {
	switch {
	case s.Result == "False":
		return red
	case s.Result == "None":
		return yellow
	case s.Changed:
		return cyan
	}
	return green
}

func (w *highstateWriter) state(s State) {
	if strings.HasSuffix(strings.ToLower(w.States.Mode), "_id") {
		s.Name = s.ID
	}
	listed := func(results []string) bool { return strings.Contains(strings.Join(results, ","), s.Result) }
	mode, clean := w.States.mode(), s.Result == "True" && !s.Changed
	switch {
	case clean && w.States.Verbose != nil && !*w.States.Verbose:
	case mode == "terse", mode == "mixed" && s.Result != "False", mode == "changes" && clean, mode == "filter" && listed(w.States.Terse):
		w.terse(s)
	case mode != "filter" || !listed(w.States.Exclude):
		w.full(s)
	}
}

func (w *highstateWriter) terse(s State) {
	word := "Clean"
	switch {
	case s.Result == "False":
		word = "Failed"
	case s.Result == "None":
		word = "Differs"
	case s.Changed:
		word = "Changed"
	}
	text := fmt.Sprintf(" Name: %s - Function: %s - Result: %s", s.Name, s.Function, word)
	if s.text("start_time") != "" {
		text += fmt.Sprintf(" - Started: %s - Duration: %s ms", s.text("start_time"), s.text("duration"))
	}
	if warnings := s.warnings(); warnings != nil {
		w.line("", lightRed, "Warnings:\n"+strings.Join(warnings, "\n"))
	}
	w.line(" ", s.color(), text)
}

func (w *highstateWriter) full(s State) {
	field := func(label, text string) { w.line("    ", s.color(), fmt.Sprintf("%8s: %s", label, text)) }
	w.line("", s.color(), "----------")
	field("ID", s.ID)
	field("Function", s.Function)
	if s.Name != s.ID {
		field("Name", s.Name)
	}
	field("Result", s.Result)
	field("Comment", strings.ReplaceAll(strings.TrimSpace(s.text("comment")), "\n", "\n"+margin))
	if s.text("start_time") != "" {
		field("Started", s.text("start_time"))
		field("Duration", s.text("duration")+" ms")
	}
	text := "     Changes:   "
	if changes, _ := s.Fields.Get("changes"); s.Changed {
		text += "\n" + strings.TrimRightFunc(w.changes(changes), unicode.IsSpace)
	}
	w.line("", s.color(), text)
	if warnings := s.warnings(); warnings != nil {
		w.line("   ", lightRed, " Warnings: "+wrap(strings.Join(warnings, " ")))
	}
}

// changes shows the states that an orchestration applied to minions as states, and all else nested.
func (w *highstateWriter) changes(changes value.Value) string {
	fields, _ := changes.(*value.Map)
	format, _ := fields.Get("out")
	if minions, ok := fields.Get("ret"); ok && format == value.String("highstate") {
		return margin + strings.ReplaceAll(renderHighstate(minions, w.Options), "\n", "\n"+margin)
	}
	nested := nestedWriter{color: w.Color}
	nested.value(changes, len(margin), "")
	return nested.out.String()
}

// wrap breaks text that starts at the margin into lines of 80 columns.
func wrap(text string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(margin)+utf8.RuneCountInString(lines[last]+" "+word) <= 80 {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+margin)
}

func (w *highstateWriter) summary(host string, states []State) {
	counts, changed, milliseconds := map[string]int{}, 0, 0.0
	for _, s := range states {
		counts[s.Result]++
		if s.warnings() != nil {
			counts["warnings"]++
		}
		if s.Changed {
			changed++
		}
		milliseconds += s.Milliseconds()
	}
	width := len("Succeeded: ")
	for _, count := range counts {
		width = max(width, len("Succeeded: ")+len(strconv.Itoa(count)))
	}
	count := func(color, label string, n int) {
		w.line("", color, fmt.Sprintf("%s: %*d", label, width-len(label)-2, n))
	}
	rule := strings.Repeat("-", width)
	w.line("", cyan, "\nSummary for "+host+"\n"+rule)
	count(green, "Succeeded", counts["True"]+counts["None"])
	w.lines[len(w.lines)-1] += w.changeCounts(counts["None"], changed)
	if counts["False"] > 0 {
		count(red, "Failed", counts["False"])
	} else {
		count(cyan, "Failed", 0)
	}
	if counts["warnings"] > 0 {
		count(lightRed, "Warnings", counts["warnings"])
	}
	w.line("", cyan, fmt.Sprintf("%s\nTotal states run: %*d", rule, width-7, len(states)))
	total, unit := milliseconds, "ms"
	if total > 999 {
		total, unit = total/1000, "s"
	}
	w.line("", cyan, fmt.Sprintf("Total run time: %*.3f %s", width-5, total, unit))
}

func (w *highstateWriter) changeCounts(pending, changed int) string {
	var notes []string
	if pending > 0 {
		notes = append(notes, w.paint(yellow, fmt.Sprint("unchanged=", pending)))
	}
	if changed > 0 {
		notes = append(notes, w.paint(green, fmt.Sprint("changed=", changed)))
	}
	if notes == nil {
		return ""
	}
	return " (" + strings.Join(notes, ", ") + ")"
}

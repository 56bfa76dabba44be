package reaction

import (
	"strings"
	"unicode"

	"github.com/natron-fleet/natron/value"
)

// checkReach refuses a choice of minions, keys or machines into which a template has printed pattern syntax.
func (d declaration) checkReach(call Call) error {
	if trusted, ok := d.settings.Get("trust_target"); ok && value.Truthy(trusted) {
		return nil
	}
	var (
		chosen value.Entry
		syntax string
	)
	switch {
	case call.Client == Local:
		chosen, _ = d.settings.Entry("tgt")
		syntax = syntaxOf(call.TargetType)
	case call.Client == Wheel:
		chosen, syntax = call.firstArgument("match"), "*?[,"
	case call.Client == Runner && call.Function == "cloud.destroy":
		chosen, syntax = call.firstArgument("instances"), ","
	default:
		return nil
	}
	for _, text := range stringsIn(chosen.Value) {
		for _, char := range strings.Join(d.guard.Printed(text), "") {
			if strings.ContainsRune(syntax, char) || strings.Contains(syntax, " ") && unicode.IsSpace(char) {
				return value.Errorf(chosen.Pos, "%s was not run, since a value printed into its target holds %q and could widen it; "+
					"if the event's sender may choose the target, add `- trust_target: True`", d.id, char)
			}
		}
	}
	return nil
}

func (c Call) firstArgument(name string) value.Entry {
	if len(c.Args.Items) > 0 {
		return c.Args.Entries()[0]
	}
	named, _ := c.Kwargs.Entry(name)
	return named
}

// syntaxOf returns the characters with which text can match more than itself in a type of target.
// A space stands for any white space.
func syntaxOf(targetType string) string {
	const globs, regexps = "*?[", `*?[(){|\`
	switch targetType {
	case "list":
		return ", "
	case "compound":
		return regexps + ",@ "
	case "pcre", "grain_pcre", "pillar_pcre":
		return regexps
	}
	return globs
}

func stringsIn(v value.Value) (texts []string) {
	switch v := v.(type) {
	case value.String:
		return []string{string(v)}
	case *value.List:
		for _, item := range v.Items {
			texts = append(texts, stringsIn(item)...)
		}
	case *value.Map:
		for e := range v.All() {
			texts = append(texts, stringsIn(e.Value)...)
		}
	}
	return texts
}

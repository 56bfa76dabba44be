package value

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// The numbers of YAML 1.1, as Salt's loader recognises them.
var (
	intPattern = onFirstUse(
		`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$`)
	floatPattern = onFirstUse(
		`^(([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$`)
)

// onFirstUse is lazy.Regexp, since this package imports nothing internal.
func onFirstUse(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// plainScalar gives unquoted YAML text the type that Salt gives it.
// A whole number beyond 64 bits, such as a job id, stays text.
func plainScalar(text string) Value {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return None{}
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return Bool(true)
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return Bool(false)
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return Float(math.Inf(1))
	case "-.inf", "-.Inf", "-.INF":
		return Float(math.Inf(-1))
	case ".nan", ".NaN", ".NAN":
		return Float(math.NaN())
	}
	switch {
	case strings.IndexByte("0123456789+-.", text[0]) < 0:
	case intPattern().MatchString(text):
		if n, ok := parseInt(text); ok {
			return Int(n)
		}
	case floatPattern().MatchString(text):
		return Float(parseFloat(text))
	}
	return String(text)
}

// parseInt reads text that matches intPattern.
func parseInt(text string) (int64, bool) {
	text = strings.ReplaceAll(text, "_", "")
	if strings.Contains(text, ":") {
		n := parseFloat(text)
		return int64(n), math.Abs(n) < 1<<53
	}
	base := 0
	if text[0] == '0' && !strings.ContainsAny(text, "bx") {
		base = 10 // Salt drops leading zeros, so that a file mode keeps its digits
	}
	n, err := strconv.ParseInt(text, base, 64)
	return n, err == nil
}

// parseFloat reads a decimal or base 60 number that matches one of the patterns.
func parseFloat(text string) float64 {
	total := 0.0
	for part := range strings.SplitSeq(strings.ReplaceAll(strings.TrimLeft(text, "+-"), "_", ""), ":") {
		digit, _ := strconv.ParseFloat(part, 64) // out of range gives infinity, as in Python
		total = float64(total*60) + digit        // the conversion rules out a fused multiply-add, which rounds differently
	}
	if text[0] == '-' {
		return -total
	}
	return total
}

// spelling is the source text of a scalar that Text would not give back, such as 0123 or yes.
// It is empty for every other value.
type spelling string

func spellingOf(v Value, source string) spelling {
	switch v.(type) {
	case Int, Float, Bool, None:
		if source != Text(v) {
			return spelling(source)
		}
	}
	return ""
}

// of returns the spelling only while it still spells v, since a value can be replaced in place.
func (s spelling) of(v Value) spelling {
	if s == "" || plainScalar(string(s)) != v {
		return ""
	}
	return s
}

func (s spelling) text(v Value) string {
	if s.of(v) != "" {
		return string(s)
	}
	return Text(v)
}

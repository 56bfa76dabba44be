package library

import (
	"fmt"
	"math"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func numberFilters() rows {
	return rows{
		def("abs()", absolute),
		def("filesizeformat(binary=False)", fileSize),
		def("float(default=None)", toFloat),
		def("int(default=0, base=10)", toInt),
		def("round(precision=0, method='common')", round),
	}
}

func selfNumber(c *call) float64 {
	f, ok := python.AsFloat(c.Self)
	if !ok {
		panic(c.BadSelf("a number"))
	}
	return f
}

// parsedFloat is float(v).
func parsedFloat(v value.Value) (float64, bool) {
	python.Need(v)
	if text, ok := python.AsText(v); ok {
		return python.ParseFloat(text)
	}
	return python.AsFloat(v)
}

func absolute(c *call) value.Value {
	if math.Signbit(selfNumber(c)) {
		return python.Sign("-", c.Self)
	}
	return python.Sign("+", c.Self)
}

func toFloat(c *call) value.Value {
	if f, ok := parsedFloat(c.Self); ok || !c.Given("default") {
		if !ok {
			f = 0
		}
		return value.Float(f)
	}
	return c.Arg("default")
}

func toInt(c *call) value.Value {
	if n, ok := python.AsInt(c.Self); ok {
		return value.Int(n)
	}
	if text, ok := python.AsText(c.Self); ok {
		if n, ok := python.ParseInt(text, c.Int("base")); ok {
			return value.Int(n)
		}
	}
	if f, ok := parsedFloat(c.Self); ok && !math.IsNaN(f) {
		return value.Int(python.Truncate(f))
	}
	return c.Arg("default")
}

func round(c *call) value.Value {
	f, digits := selfNumber(c), c.Int("precision")
	direction := math.Floor
	switch c.TextArg("method") {
	case "common":
		if n, isWhole := python.AsInt(c.Self); isWhole {
			return value.Int(python.RoundWhole(n, digits))
		}
		return value.Float(python.Round(f, digits))
	case "ceil":
		direction = math.Ceil
	case "floor":
	default:
		panic(python.Failf("the method of round must be 'common', 'ceil' or 'floor'"))
	}
	scale := math.Pow10(digits)
	return value.Float(direction(f*scale)/scale + 0) // adding zero turns -0.0 into 0.0
}

func fileSize(c *call) value.Value {
	size, ok := parsedFloat(c.Self)
	if !ok {
		panic(c.BadSelf("a number"))
	}
	base, prefixes, suffix := 1000.0, "kMGTPEZY", "B"
	if c.Flag("binary") {
		base, prefixes, suffix = 1024, "KMGTPEZY", "iB"
	}
	if size == 1 {
		return value.String("1 Byte")
	} else if size < base {
		return value.String(fmt.Sprintf("%d Bytes", python.Truncate(size)))
	}
	i, unit := 0, base*base
	for ; size >= unit && i < len(prefixes)-1; i++ {
		unit *= base
	}
	return value.String(fmt.Sprintf("%.1f %c%s", base*size/unit, prefixes[i], suffix))
}

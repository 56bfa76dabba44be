package python

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// ParseInt is int(text, base). It reports false for text that is no number, and fails for one that is too large.
func ParseInt(text string, base int) (int64, bool) {
	digits, base, ok := wholeNumberDigits(text, base)
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseInt(digits, base, 64)
	if errors.Is(err, strconv.ErrRange) {
		panic(overflow())
	}
	return n, err == nil
}

// IsWholeNumber reports whether int(text, base) would succeed in Python, where no number is too large.
func IsWholeNumber(text string, base int) bool {
	_, _, ok := wholeNumberDigits(text, base)
	return ok
}

// wholeNumberDigits returns the sign and digits of a number, and the base that its prefix settles.
func wholeNumberDigits(text string, base int) (string, int, bool) {
	text = strings.ToLower(strings.TrimFunc(text, IsSpace))
	sign := ""
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		sign, text = text[:1], text[1:]
	}
	for i, prefix := range []string{"0b", "0o", "0x"} {
		if named := [...]int{2, 8, 16}[i]; strings.HasPrefix(text, prefix) && (base == 0 || base == named) {
			text, base = strings.TrimPrefix(text[2:], "_"), named
			break
		}
	}
	if base == 0 && (!strings.HasPrefix(text, "0") || strings.Trim(text, "0_") == "") {
		base = 10
	}
	if base < 2 || base > 36 {
		return "", 0, false
	}
	digits := "0123456789abcdefghijklmnopqrstuvwxyz"[:base]
	text, ok := withoutUnderscores(text, digits)
	return sign + text, base, ok && text != "" && strings.Trim(text, digits) == ""
}

// withoutUnderscores drops underscores, each of which must stand between two digits.
func withoutUnderscores(text, digits string) (string, bool) {
	for i := range len(text) {
		if text[i] == '_' && (i == 0 || i == len(text)-1 || strings.IndexByte(digits, text[i-1]) < 0 || strings.IndexByte(digits, text[i+1]) < 0) {
			return "", false
		}
	}
	return strings.ReplaceAll(text, "_", ""), true
}

// ParseFloat is float(text).
func ParseFloat(text string) (float64, bool) {
	text, ok := withoutUnderscores(strings.TrimFunc(text, IsSpace), "0123456789")
	f, err := strconv.ParseFloat(text, 64)
	return f, ok && (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.ContainsAny(text, "xX")
}

// Truncate is int(f).
func Truncate(f float64) int64 {
	return exact(int64(f), f >= -(1<<63) && f < 1<<63)
}

// Round is round(f, digits): the exact value decides, and a tie goes to the even neighbour.
func Round(f float64, digits int) float64 {
	switch {
	case digits > 330 || math.IsInf(f, 0):
		return f
	case digits < -308:
		return math.Copysign(0, f)
	case digits < 0:
		return math.RoundToEven(f/math.Pow10(-digits)) * math.Pow10(-digits)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', digits, 64), 64)
	return rounded
}

// RoundWhole is round(n, digits) for a whole number.
func RoundWhole(n int64, digits int) int64 {
	if digits >= 0 {
		return n
	}
	unit := power(10, int64(-digits))
	quotient, remainder := wholeArithmetic("//", n, unit), wholeArithmetic("%", n, unit)
	if remainder > unit/2 || (remainder == unit/2 && quotient%2 != 0) {
		quotient++
	}
	return multiply(quotient, unit)
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func intMethods() []*Builtin {
	return []*Builtin{Def("bit_length()", func(c *Call) value.Value {
		return value.Int(bits.Len64(magnitude(int64(c.Self.(value.Int)))))
	})}
}

func floatMethods() []*Builtin {
	return []*Builtin{Def("is_integer()", func(c *Call) value.Value {
		return value.Bool(math.Mod(float64(c.Self.(value.Float)), 1) == 0)
	})}
}

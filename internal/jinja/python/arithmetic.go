package python

import (
	"math"

	"github.com/natron-fleet/natron/value"
)

func overflow() *Failure {
	return Fail(Limit, "the result does not fit in 64 bits; use the float filter for larger numbers")
}

func divisionByZero() *Failure { return Failf("division by zero") }

// Arithmetic applies one of + - * / // % and **.
func (rt *Runtime) Arithmetic(operator string, a, b value.Value) value.Value {
	if x, ok := AsInt(a); ok {
		if y, ok := AsInt(b); ok && operator != "/" && (operator != "**" || y >= 0) {
			return value.Int(wholeArithmetic(operator, x, y))
		}
	}
	if x, ok := AsFloat(a); ok {
		if y, ok := AsFloat(b); ok {
			return value.Float(floatArithmetic(operator, x, y))
		}
	}
	if result := rt.sequenceArithmetic(operator, a, b); result != nil {
		return result
	}
	Need(a, b)
	advice := ""
	if operator == "+" && (IsText(a) || IsText(b)) {
		advice = "; use ~ to join them as text"
	}
	panic(Failf("cannot apply %s to %s and %s%s", operator, a.TypeName(), b.TypeName(), advice))
}

// Sign applies - or + to a number.
func Sign(operator string, v value.Value) value.Value {
	if n, ok := AsInt(v); ok {
		return value.Int(wholeArithmetic(operator, 0, n))
	}
	f, ok := v.(value.Float)
	if !ok {
		panic(Mismatch("what follows "+operator, "a number", v))
	}
	if operator == "-" {
		return -f
	}
	return f
}

func wholeArithmetic(operator string, x, y int64) int64 {
	switch operator {
	case "+":
		return exact(x+y, (x+y > x) == (y > 0))
	case "-":
		return exact(x-y, (x-y < x) == (y > 0))
	case "*":
		return multiply(x, y)
	case "**":
		return power(x, y)
	}
	if y == 0 {
		panic(divisionByZero())
	}
	quotient, remainder := x/y, x%y
	if remainder != 0 && (remainder < 0) != (y < 0) {
		quotient, remainder = quotient-1, remainder+y
	}
	if operator == "%" {
		return remainder
	}
	return exact(quotient, x != math.MinInt64 || y != -1)
}

func exact(result int64, fits bool) int64 {
	if !fits {
		panic(overflow())
	}
	return result
}

func multiply(x, y int64) int64 {
	return exact(x*y, x == 0 || ((x*y)/x == y && (x != -1 || y != math.MinInt64)))
}

func power(base, exponent int64) int64 {
	result := int64(1)
	for ; exponent > 0; exponent /= 2 {
		if exponent%2 == 1 {
			result = multiply(result, base)
		}
		if exponent > 1 {
			base = multiply(base, base)
		}
	}
	return result
}

func floatArithmetic(operator string, x, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "**":
		return floatPower(x, y)
	}
	if y == 0 {
		panic(divisionByZero())
	}
	if operator == "/" {
		return x / y
	}
	remainder := math.Mod(x, y)
	quotient := math.Round((x - remainder) / y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		quotient, remainder = quotient-1, remainder+y
	}
	if operator == "%" {
		return math.Copysign(remainder, y)
	}
	return math.Copysign(quotient, x/y)
}

func floatPower(x, y float64) float64 {
	result := math.Pow(x, y)
	if x == 10 && y == math.Trunc(y) && math.Abs(y) < 300 {
		result, _ = ParseFloat("1e" + value.Text(value.Int(y))) // math.Pow is a digit off for some of these
	}
	if finite := !math.IsNaN(x+y) && !math.IsInf(x+y, 0); finite && (math.IsNaN(result) || math.IsInf(result, 0)) {
		panic(Failf("the result of ** is too large, or is no real number"))
	}
	return result
}

// sequenceArithmetic returns nil if the operator does not apply.
func (rt *Runtime) sequenceArithmetic(operator string, a, b value.Value) value.Value {
	text, isText := AsText(a)
	switch {
	case operator == "%" && isText:
		return rt.Text(rt.Percent(text, b))
	case operator == "+" && isText && IsText(b):
		return rt.Text(rt.Join("", []value.Value{a, b}))
	case operator == "+" && sameSequenceType(a, b):
		return rt.like(a, rt.Append(rt.Append(nil, rt.Items(a)...), rt.Items(b)...))
	case operator == "-" && isSetLike(a) && IsIterable(b):
		return rt.Sequence(Set, rt.SetOperation('-', rt.Items(a), rt.Items(b)))
	case operator == "*":
		if count, ok := AsInt(a); ok {
			return rt.repeated(b, count)
		} else if count, ok := AsInt(b); ok {
			return rt.repeated(a, count)
		}
	}
	return nil
}

func (rt *Runtime) repeated(v value.Value, count int64) value.Value {
	if text, ok := AsText(v); ok {
		return rt.Text(rt.Repeat(text, count))
	}
	if !sameSequenceType(v, v) {
		return nil
	}
	items := rt.Items(v)
	total := Times(len(items), count)
	rt.Spend(Times(total, ItemSize))
	result := make([]value.Value, 0, total)
	for int64(len(result)) < total {
		result = append(result, items...)
	}
	return rt.like(v, result)
}

// like returns items as a list or a tuple, whichever model is.
func (rt *Runtime) like(model value.Value, items []value.Value) value.Value {
	if IsList(model) {
		return value.NewList(items...)
	}
	return rt.Sequence(Tuple, items)
}

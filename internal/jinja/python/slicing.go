package python

import (
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

// Substring returns the characters from start up to end.
func Substring(text string, start, end int) string {
	text = text[byteOffset(text, start):]
	return text[:byteOffset(text, end-start)]
}

func byteOffset(text string, characters int) int {
	for offset := range text {
		if characters--; characters < 0 {
			return offset
		}
	}
	return len(text)
}

// Slice is of[start:stop:step], with None for a part that was left out.
func (rt *Runtime) Slice(of, start, stop, step value.Value) value.Value {
	text, isText := AsText(of)
	items, ok := indexable(of)
	if !isText && !ok {
		panic(Mismatch("what is sliced", "text, a list or a tuple", of))
	}
	stride := sliceBound(step, 1)
	if stride == 0 {
		panic(Failf("the step of a slice cannot be zero"))
	}
	if isText && stride == 1 {
		from, to := sliceRange(start, stop, 1, utf8.RuneCountInString(text))
		return rt.Part(Substring(text, from, to))
	} else if isText {
		items = rt.Items(of)
	}
	var picked []value.Value
	for i, to := sliceRange(start, stop, stride, len(items)); (stride > 0 && i < to) || (stride < 0 && i > to); i += stride {
		picked = rt.Append(picked, items[i])
	}
	switch {
	case isText:
		return rt.Text(rt.Join("", picked))
	case IsSequence(of, Tuple):
		return rt.Sequence(Tuple, picked)
	}
	return value.NewList(picked...)
}

func sliceBound(v value.Value, otherwise int) int {
	if IsNone(v) {
		return otherwise
	}
	n, ok := AsInt(v)
	if !ok {
		panic(Mismatch("a position", "a whole number", v))
	}
	return clamp(n)
}

func sliceRange(start, stop value.Value, stride, length int) (from, to int) {
	lowest, highest := 0, length
	from, to = lowest, highest
	if stride < 0 {
		lowest, highest = -1, length-1
		from, to = highest, lowest
	}
	resolve := func(bound value.Value, otherwise int) int {
		n := sliceBound(bound, otherwise)
		if n < 0 && !IsNone(bound) {
			n += length
		}
		return min(max(n, lowest), highest)
	}
	return resolve(start, from), resolve(stop, to)
}

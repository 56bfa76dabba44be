package value

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Decode fills the struct that into points to. A field is read if it has a tag `salt:"name,synonym"`,
// and an embedded struct's fields count as the outer struct's own.
//
//   - A string takes any scalar, as the user wrote it: 0123 stays "0123".
//   - A bool or a number also takes its text form, such as "22".
//   - A time.Duration takes seconds, or text such as "90s".
//   - A slice takes a list or one item. A pointer stays nil unless the setting is there.
//   - A struct, a map with string keys and a *Map take a mapping. A Value takes anything.
//   - An Entry takes anything, None included, and makes no copy. Its Value stays nil if it is absent.
//
// A setting that is absent or None leaves its field as it was. Of several synonyms, the last in the
// map wins. Unknown names are ignored, except that inside a nested struct a near miss is an error.
func Decode(m *Map, into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("cannot decode settings into %T, which is no pointer to a struct", into)
	}
	return decodeStruct(m, target.Elem(), place{})
}

// Names lists the names and synonyms that Decode reads into a struct, or a pointer to one.
func Names(structValue any) []string {
	structType := reflect.TypeOf(structValue)
	if structType.Kind() == reflect.Pointer {
		structType = structType.Elem()
	}
	return namesOf(fieldsOf(structType))
}

type field struct {
	names []string
	index []int
}

func fieldsOf(structType reflect.Type) []field {
	fields := make([]field, 0, structType.NumField())
	for i := range structType.NumField() {
		f := structType.Field(i)
		if tag := f.Tag.Get("salt"); tag != "" {
			fields = append(fields, field{strings.Split(tag, ","), f.Index})
		} else if f.Anonymous && f.Type.Kind() == reflect.Struct {
			for _, inner := range fieldsOf(f.Type) {
				fields = append(fields, field{inner.names, slices.Concat(f.Index, inner.index)})
			}
		}
	}
	return fields
}

func namesOf(fields []field) []string {
	var names []string
	for _, f := range fields {
		names = append(names, f.names...)
	}
	return names
}

// place names a setting in errors, as in "volumes[0].size".
type place struct {
	path string
	pos  Pos
}

func (p place) key(e Entry) place {
	if p.path != "" {
		p.path += "."
	}
	return place{p.path + e.KeyText(), cmp.Or(e.Pos, p.pos)}
}

func (p place) mismatch(want string, got Value) error {
	return Errorf(p.pos, "%s must be %s, not %s", p.path, want, got.TypeName())
}

func decodeStruct(m *Map, target reflect.Value, at place) error {
	fields := fieldsOf(target.Type())
	for _, e := range m.View() {
		name, known := e.KeyText(), false
		for _, f := range fields {
			if slices.Contains(f.names, name) {
				known = true
				if err := decodeEntry(e, target.FieldByIndex(f.index), at.key(e)); err != nil {
					return err
				}
			}
		}
		if known || at.path == "" {
			continue
		}
		if meant, ok := Suggest(name, namesOf(fields)); ok {
			return Errorf(at.key(e).pos, "unknown setting %q in %s; did you mean %q?", name, at.path, meant)
		}
	}
	return nil
}

func decodeEntry(e Entry, target reflect.Value, at place) error {
	if target.Type() == reflect.TypeFor[Entry]() {
		target.Set(reflect.ValueOf(e))
		return nil
	}
	if e.Value == (None{}) {
		return nil
	}
	m, isMap := e.Value.(*Map)
	switch kind, wantsMap := target.Kind(), target.Type() == reflect.TypeFor[*Map](); {
	case !isMap && (wantsMap || kind == reflect.Struct || kind == reflect.Map):
		return at.mismatch("a mapping", e.Value)
	case wantsMap || target.Type() == reflect.TypeFor[Value]():
		target.Set(reflect.ValueOf(Clone(e.Value)))
		return nil
	case kind == reflect.Struct:
		return decodeStruct(m, target, at)
	case kind == reflect.Map:
		return decodeMap(m, target, at)
	case kind == reflect.Slice:
		return decodeSlice(e, target, at)
	case kind == reflect.Pointer:
		fresh := reflect.New(target.Type().Elem()) // a default that it points to may be shared
		if !target.IsNil() {
			fresh.Elem().Set(target.Elem())
		}
		target.Set(fresh)
		return decodeEntry(e, fresh.Elem(), at)
	}
	return decodeScalar(e, target, at)
}

func decodeMap(m *Map, target reflect.Value, at place) error {
	target.Set(reflect.MakeMapWithSize(target.Type(), m.Len()))
	for _, e := range m.View() {
		item := reflect.New(target.Type().Elem()).Elem()
		if err := decodeEntry(e, item, at.key(e)); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(e.KeyText()).Convert(target.Type().Key()), item)
	}
	return nil
}

func decodeSlice(e Entry, target reflect.Value, at place) error {
	items := e.Items()
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		itemAt := place{at.path, cmp.Or(item.Pos, at.pos)}
		if _, isList := e.Value.(*List); isList {
			itemAt.path += "[" + strconv.Itoa(i) + "]"
		}
		if item.Value == (None{}) {
			return Errorf(itemAt.pos, "%s is empty; give it a value or remove it", itemAt.path)
		}
		if err := decodeEntry(item, target.Index(i), itemAt); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(e Entry, target reflect.Value, at place) error {
	if target.Kind() == reflect.String {
		text, ok := e.Text()
		if !ok {
			return at.mismatch("text", e.Value)
		}
		target.SetString(text)
		return nil
	}
	v := e.Value
	if text, ok := v.(String); ok {
		v = plainScalar(strings.TrimSpace(string(text)))
	}
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		duration, ok := asDuration(v)
		if !ok {
			return Errorf(at.pos, "%s must be a number of seconds or a time such as 90s or 5m, and not negative", at.path)
		}
		target.SetInt(int64(duration))
	case target.Kind() == reflect.Bool:
		if v = canonical(v); v != Int(0) && v != Int(1) {
			return at.mismatch("True or False", e.Value)
		}
		target.SetBool(v == Int(1))
	case target.CanFloat():
		number, ok := asFloat(v)
		if !ok {
			return at.mismatch("a number", e.Value)
		}
		target.SetFloat(number)
	case target.CanInt() || target.CanUint():
		_, isNumber := asFloat(v)
		n, isWhole := canonical(v).(Int)
		if !isNumber || !isWhole {
			return at.mismatch("a whole number", e.Value)
		}
		return setInt(target, int64(n), at)
	default:
		return fmt.Errorf("cannot decode %s into a field of type %s", at.path, target.Type())
	}
	return nil
}

func setInt(target reflect.Value, n int64, at place) error {
	switch {
	case target.CanInt() && !target.OverflowInt(n):
		target.SetInt(n)
	case target.CanUint() && n >= 0 && !target.OverflowUint(uint64(n)):
		target.SetUint(uint64(n))
	default:
		return Errorf(at.pos, "%s is out of range", at.path)
	}
	return nil
}

func asFloat(v Value) (float64, bool) {
	switch v := v.(type) {
	case Int:
		return float64(v), true
	case Float:
		return float64(v), true
	}
	return 0, false
}

func asDuration(v Value) (time.Duration, bool) {
	if text, ok := v.(String); ok {
		duration, err := time.ParseDuration(string(text))
		return duration, err == nil && duration >= 0
	}
	seconds, ok := asFloat(v)
	nanoseconds := math.Round(seconds * float64(time.Second))
	return time.Duration(nanoseconds), ok && nanoseconds >= 0 && nanoseconds < math.MaxInt64
}

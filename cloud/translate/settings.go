package translate

import (
	"cmp"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/value"
)

// Origin knows where decoded settings were written, under whichever synonym.
type Origin struct {
	settings *value.Map
	// fields has the names of each of the struct's fields, the documented one first.
	fields [][]string
}

func originOf(settings *value.Map, fields reflect.Type) Origin {
	origin := Origin{settings: settings}
	for _, field := range reflect.VisibleFields(fields) {
		if tag := field.Tag.Get("salt"); tag != "" {
			origin.fields = append(origin.fields, strings.Split(tag, ","))
		}
	}
	return origin
}

// Decode is value.Decode, and also returns where each setting came from.
func Decode(settings *value.Map, into any) (Origin, error) {
	return originOf(settings, reflect.TypeOf(into).Elem()), value.Decode(settings, into)
}

// Entry returns the entry that filled the field whose first name is given. Its value is None if
// there was no such entry.
func (o Origin) Entry(name string) value.Entry {
	if given := o.given(name); len(given) > 0 {
		return given[len(given)-1]
	}
	return value.Entry{Key: value.String(name), Value: value.None{}}
}

// given returns a setting's entries under all of its names. The last one counts.
func (o Origin) given(name string) (entries []value.Entry) {
	synonyms := o.synonyms(name)
	for e := range o.settings.All() {
		if slices.Contains(synonyms, e.KeyText()) && e.Value != (value.None{}) {
			entries = append(entries, e)
		}
	}
	return entries
}

// overruled returns an error for each entry that lost to a synonym with another value.
func (o Origin) overruled(name string) (lost []error) {
	winner := o.Entry(name)
	for _, e := range o.given(name) {
		if !value.Equal(e.Value, winner.Value) {
			lost = append(lost, value.Errorf(e.Pos, "%s is not used, since %s (%s) is another name for it", e.KeyText(), winner.KeyText(), winner.Pos))
		}
	}
	return lost
}

// Overruled returns a notice for each setting that lost to a synonym: the profile's, and those that
// some structs read.
func Overruled(settings *value.Map, structs ...any) (notices []string) {
	for _, fields := range append(structs, profileSettings{}) {
		origin := originOf(settings, reflect.TypeOf(fields))
		for _, synonyms := range origin.fields {
			for _, lost := range origin.overruled(synonyms[0]) {
				notices = append(notices, lost.Error())
			}
		}
	}
	slices.Sort(notices)
	return slices.Compact(notices)
}

// written reports whether a setting is there at all, even as None.
func (o Origin) written(name string) bool {
	return slices.ContainsFunc(o.synonyms(name), func(synonym string) bool {
		_, ok := o.settings.Get(synonym)
		return ok
	})
}

func (o Origin) synonyms(name string) []string {
	for _, synonyms := range o.fields {
		if synonyms[0] == name {
			return synonyms
		}
	}
	return nil
}

// Errorf returns an error at the file and line of a setting.
func (o Origin) Errorf(name, format string, args ...any) error {
	return value.Errorf(o.Entry(name).Pos, format, args...)
}

// DecodeClosed is Decode for a mapping in which an unknown name cannot be passed over, because the
// machine would lack a disk or be open to more traffic than was meant.
func DecodeClosed(m *value.Map, at value.Pos, what string, into any) (Origin, error) {
	known := value.Names(into)
	for e := range m.All() {
		name, pos := e.KeyText(), cmp.Or(e.Pos, at)
		if slices.Contains(known, name) {
			continue
		}
		if meant, ok := value.Suggest(name, known); ok {
			return Origin{}, value.Errorf(pos, "unknown setting %q in %s; did you mean %q?", name, what, meant)
		}
		var documented []string
		for _, synonyms := range originOf(m, reflect.TypeOf(into).Elem()).fields {
			documented = append(documented, synonyms[0])
		}
		return Origin{}, value.Errorf(pos, "unknown setting %q in %s, which takes %s", name, what, strings.Join(documented, ", "))
	}
	return Decode(m, into)
}

// Words returns a setting's items, with text split at commas. Each has its own position.
func Words(e value.Entry) ([]Word, error) {
	var words []Word
	for _, item := range e.Items() {
		text, ok := item.Text()
		if !ok {
			return nil, value.Errorf(item.Pos, "each item of %s must be text, not %s", e.KeyText(), item.Value.TypeName())
		}
		for word := range strings.SplitSeq(text, ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, Word{word, item.Pos})
			}
		}
	}
	return words, nil
}

// Word is a name that a user wrote.
type Word struct {
	Text string
	Pos  value.Pos
}

// Getenv returns the first of some environment variables that is not blank.
func Getenv(env cloud.Environment, names ...string) string {
	for _, name := range names {
		if text, _ := env.Getenv(name); strings.TrimSpace(text) != "" {
			return strings.TrimSpace(text)
		}
	}
	return ""
}

// API holds the settings by which every provider's API is reached. A driver embeds it.
type API struct {
	Root      string   `salt:"api_root,api_url,api_endpoint"`
	RateLimit *float64 `salt:"api_rate_limit"`
}

// Limit returns the rate limit that the settings ask for, or else the provider's usual one.
func (a API) Limit(origin Origin, usual cloud.RateLimit) (cloud.RateLimit, error) {
	switch limit := a.RateLimit; {
	case limit == nil:
		return usual, nil
	case *limit > 0 && *limit <= 1e6:
		return cloud.RateLimit{PerSecond: *limit, Burst: int(math.Ceil(*limit))}, nil
	}
	return usual, origin.Errorf("api_rate_limit", "api_rate_limit must be a number of requests a second, above 0 and at most 1000000")
}

// Endpoint checks the URL that a setting gives, and drops any final slash.
func Endpoint(origin Origin, name, text string) (*url.URL, error) {
	endpoint, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	if err != nil || endpoint.Host == "" || (endpoint.Scheme != "https" && endpoint.Scheme != "http") ||
		endpoint.User != nil || endpoint.RawQuery != "" || endpoint.Fragment != "" {
		return nil, origin.Errorf(name, "%s must be a URL such as https://HOST or https://HOST/PATH", name)
	}
	return endpoint, nil
}

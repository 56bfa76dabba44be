package conformance

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

var asksForRefusal = regexp.MustCompile(`Better:.*\b(exit non-zero|refuse|stop before)`)

// judge passes what Salt did or, where the run is marked as a quirk, the better thing.
func (r cloudRun) judge(got cloudResult) error {
	parsed, err := value.ParseJSON(r.Create)
	if err != nil {
		return err
	}
	want := cloudResult{exit: r.Exit, create: parsed.(*value.Map)}
	for _, destroyed := range r.Destroy {
		want.destroy = append(want.destroy, strings.NewReplacer(":digital_ocean:", ":digitalocean:", ":do:", ":digitalocean:").Replace(destroyed))
	}
	for machine := range got.create.All() {
		if salts, ok := want.create.Lookup(machine.Key); ok {
			align(machine.Value.(*value.Map), salts.(*value.Map))
		}
	}
	difference := cmp.Or(
		differs("the exit code", value.Int(got.exit), value.Int(want.exit)),
		differs("destroy", value.Strings(got.destroy), value.Strings(want.destroy)),
		differs("create", got.create, want.create),
	)
	if difference == nil || r.Quirk != "" && r.isBetter(got, want) {
		return nil
	}
	if got.message != "" {
		return fmt.Errorf("%w (%s)", difference, got.message)
	}
	return difference
}

// align leaves out what the case does not record, and takes over its spelling of the driver.
func align(got, want *value.Map) {
	if _, recorded := want.Get("level"); !recorded {
		got.Delete("level")
	}
	theirs, _ := want.Get("provider")
	ours, _ := got.Get("provider")
	if alias, old := strings.CutSuffix(value.Text(ours), ":digitalocean"); old && (theirs == value.String(alias+":digital_ocean") || theirs == value.String(alias+":do")) {
		got.Set("provider", theirs)
	}
}

// isBetter knows the two ways in which the notes on quirks ask for better. Either the run is refused
// and changes nothing, or it succeeds, loses nothing that Salt's machines had, and deletes each of
// the same machines once.
func (r cloudRun) isBetter(got, salt cloudResult) bool {
	if asksForRefusal.MatchString(r.Quirk) {
		return got.exit != 0 && got.create.Len() == 0 && len(got.destroy) == 0
	}
	return got.exit == 0 && includes(got.create, salt.create) && slices.Equal(namesOf(got.destroy), slices.Compact(namesOf(salt.destroy)))
}

func namesOf(destroyed []string) []string {
	var names []string
	for _, entry := range destroyed {
		names = append(names, entry[strings.LastIndexByte(entry, ':')+1:])
	}
	slices.Sort(names)
	return names
}

func includes(whole, part value.Value) bool {
	wholeMap, _ := whole.(*value.Map)
	partMap, nested := part.(*value.Map)
	if !nested || wholeMap == nil {
		return whole != nil && differs("", whole, part) == nil
	}
	return !slices.ContainsFunc(partMap.Entries(), func(entry value.Entry) bool {
		inner, _ := wholeMap.Lookup(entry.Key)
		return !includes(inner, entry.Value)
	})
}

// differs compares values with their types, whatever the order of their mappings, and names the first difference.
func differs(path string, got, want value.Value) error {
	gotMap, gotIsMap := got.(*value.Map)
	wantMap, wantIsMap := want.(*value.Map)
	gotList, gotIsList := got.(*value.List)
	wantList, wantIsList := want.(*value.List)
	switch {
	case gotIsMap && wantIsMap && gotMap.Len() == wantMap.Len():
		// JSON has only text keys.
		byText := map[string]value.Value{}
		for entry := range gotMap.All() {
			byText[strings.Trim(string(value.EncodeJSON(entry.Key, -1)), `"`)] = entry.Value
		}
		for entry := range wantMap.All() {
			inner, found := gotMap.Lookup(entry.Key)
			if !found {
				if inner, found = byText[entry.KeyText()]; !found {
					return fmt.Errorf("%s lacks %s", path, entry.KeyText())
				}
			}
			if err := differs(path+"."+entry.KeyText(), inner, entry.Value); err != nil {
				return err
			}
		}
		return nil
	case gotIsList && wantIsList && len(gotList.Items) == len(wantList.Items):
		for i := range gotList.Items {
			if err := differs(fmt.Sprintf("%s[%d]", path, i), gotList.Items[i], wantList.Items[i]); err != nil {
				return err
			}
		}
		return nil
	case got == want:
		return nil
	}
	return fmt.Errorf("%s is %s, and Salt's is %s", path, value.Repr(got), value.Repr(want))
}

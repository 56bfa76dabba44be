package runner

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// split reads names given as a list, or with commas between them.
func split(lists []string) []string {
	names := strings.Split(strings.Join(lists, ","), ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// given returns those of some arguments that were.
func given(arguments ...value.Entry) *value.Map {
	kwargs := value.NewMap()
	for _, argument := range arguments {
		if argument.Value != nil {
			kwargs.SetEntry(argument)
		}
	}
	return kwargs
}

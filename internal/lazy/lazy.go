// Package lazy puts off work that every command would otherwise pay for as it starts.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns what compiles a pattern on first use, and panics if it is malformed.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

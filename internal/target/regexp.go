package target

import (
	"fmt"

	"github.com/natron-fleet/natron/internal/pyregexp"
)

// regexpMatcher is anchored at the start only. Salt ignores case by lowering the pattern, which turns
// \D into \d; a flag does not.
func regexpMatcher(pattern string, ignoreCase bool) (matcher, error) {
	var flags pyregexp.Flags
	if ignoreCase {
		flags = pyregexp.IgnoreCase
	}
	compiled, err := pyregexp.Compile(pattern, flags)
	if err != nil {
		return nil, fmt.Errorf("the target is not a valid regular expression: %w", err)
	}
	return func(text string) (bool, error) {
		found, err := compiled.Match(text)
		return found != nil, err
	}, nil
}

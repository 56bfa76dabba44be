package file

import (
	"fmt"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// promised holds the paths that earlier states of a dry run would have made.
type promised map[string]bool

func promise(host *execution.Host, path string) {
	paths := execution.Remembered[promised](host.Memo)
	if *paths == nil {
		*paths = promised{}
	}
	(*paths)[path] = true
}

func isPromised(host *execution.Host, path string) bool {
	return host.Test && (*execution.Remembered[promised](host.Memo))[path]
}

func unchanged(format string, args ...any) (execution.Outcome, error) {
	return execution.Outcome{Comment: fmt.Sprintf(format, args...)}, nil
}

func oneChange(key, text string) *value.Map {
	return value.MapOf(value.Pair(key, value.String(text)))
}

// change does its work unless this is a dry run, and picks the comment that fits.
func change(host *execution.Host, changes *value.Map, would, did string, work func() error) (execution.Outcome, error) {
	if host.Test {
		return execution.Outcome{Changes: changes, Comment: would}, nil
	}
	if err := work(); err != nil {
		return execution.Outcome{}, err
	}
	return execution.Outcome{Changes: changes, Comment: did}, nil
}

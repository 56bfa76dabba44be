// Package version says which build of Natron is running.
package version

import (
	_ "embed"
	"runtime/debug"
	"strings"
)

// release is set by the Makefile, through the linker.
var release string

// archived is filled in by `git archive`, with the commit's hash and its description by a tag, if there is one.
//
//go:embed archived.txt
var archived string

// String returns the version that the Makefile, git or Go gave this binary, or else "unknown".
func String() string {
	if release != "" {
		return release
	}
	// Nothing tells whether an archive was changed after it was unpacked, so its version says what it is.
	// It comes first, since Go would describe any repository that it was unpacked in.
	if names := strings.Fields(archived); len(names) > 0 && !strings.HasPrefix(names[0], "$") {
		return names[len(names)-1] + "+archive"
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "unknown"
}

// Package version says which build of Natron is running.
package version

import "runtime/debug"

// release is set by the Makefile, through the linker.
var release string

// String returns the version that the Makefile or `go install` gave this binary.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

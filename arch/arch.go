// Package arch names the CPUs that Natron has a minion for, and describes a minion binary.
package arch

import (
	"fmt"
	"runtime"
	"strings"
)

// Arch is a CPU architecture, spelt as in the names of the minion binaries.
type Arch string

// The architectures that a minion is built for.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
	ARMv7 Arch = "armv7"
)

// Parse reads an architecture as uname, Debian, rpm, Go, Docker or a cloud's API spells it.
func Parse(name string) (Arch, error) {
	switch strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "linux/") {
	case "amd64", "x86_64", "x86-64", "x64":
		return AMD64, nil
	case "arm64", "aarch64", "armv8", "arm64v8", "arm64/v8":
		return ARM64, nil
	// armv8l is what uname says when a 64-bit ARM core runs in 32-bit mode.
	case "armv7", "armv7l", "armv7a", "armv7hl", "armv7hnl", "armhf", "armhfp", "arm", "arm32", "arm32v7", "arm/v7", "armv8l":
		return ARMv7, nil
	}
	return "", fmt.Errorf("there is no minion for the architecture %q; use a machine that is %s, %s or %s", name, AMD64, ARM64, ARMv7)
}

// GOARCH returns Go's name for the architecture.
func (a Arch) GOARCH() string {
	if a == ARMv7 {
		return "arm"
	}
	return string(a)
}

// Current returns the architecture that this program was built for. On a CPU that has no minion, that is Go's name for it.
func Current() Arch {
	if runtime.GOARCH == "arm" {
		return ARMv7
	}
	return Arch(runtime.GOARCH)
}

package arch_test

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/arch"
)

func TestEverySpellingIsUnderstood(t *testing.T) {
	for want, names := range map[arch.Arch][]string{
		arch.AMD64: {"amd64", "x86_64", "X86-64", "linux/amd64", " x64\r\n"},
		arch.ARM64: {"arm64", "aarch64", "linux/arm64/v8"},
		arch.ARMv7: {"armv7", "armv7l", "armv8l", "armhf", "armv7hl", "arm", "linux/arm/v7"},
	} {
		for _, name := range names {
			if got, err := arch.Parse(name); got != want || err != nil {
				t.Errorf("%q: got %q, %v", name, got, err)
			}
		}
	}
}

func TestOtherCPUsAreToldWhatExists(t *testing.T) {
	for _, name := range []string{"armv6l", "armel", "aarch64_be", "i686", "riscv64", ""} {
		_, err := arch.Parse(name)
		if err == nil || !strings.Contains(err.Error(), `"`+name+`"`) || !strings.Contains(err.Error(), "amd64, arm64 or armv7") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestCurrentIsItsOwnSpelling(t *testing.T) {
	if got, err := arch.Parse(string(arch.Current())); got != arch.Current() {
		t.Errorf("got %q, %v", got, err)
	}
}

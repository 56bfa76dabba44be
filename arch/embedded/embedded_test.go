package embedded

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestEachMinionMatchesItsChecksumAndSize(t *testing.T) {
	for _, a := range []arch.Arch{arch.AMD64, arch.ARM64, arch.ARMv7} {
		minion, err := Minion(a)
		if err != nil {
			testenv.Skip(t, "%v", err)
		}
		content, err := gzip.NewReader(minion.Compressed())
		if err != nil {
			t.Fatal(err)
		}
		hash := sha256.New()
		size, err := io.Copy(hash, content)
		if sum := hex.EncodeToString(hash.Sum(nil)); err != nil || size != minion.Size || sum != minion.SHA256 || minion.Arch != a {
			t.Errorf("%s: read %d bytes with the sum %s (%v); expected %+v", a, size, sum, err, minion)
		}
	}
}

func TestMissingMinionSaysHowToBuildIt(t *testing.T) {
	if _, err := Minion("riscv64"); err == nil || !strings.Contains(err.Error(), "make build") {
		t.Errorf("got %v", err)
	}
}

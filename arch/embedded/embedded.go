// Package embedded carries the minion binaries inside the master. They are read in place from the
// executable: they cost no memory until a deploy sends one, and no time at start-up.
package embedded

import (
	"crypto/sha256"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/natron-fleet/natron/arch"
)

//go:embed minions
var minions embed.FS

// Minion returns the minion for an architecture. Where there is none, the error is an fs.ErrNotExist.
func Minion(a arch.Arch) (arch.Binary, error) {
	minion, err := load(a)
	if err != nil {
		return arch.Binary{}, fmt.Errorf("this natron-master was built without a minion for %s (%w); build it with `make build`", a, err)
	}
	return minion, nil
}

func load(a arch.Arch) (arch.Binary, error) {
	name := "minions/natron-minion-linux-" + string(a)
	sumFile, err := minions.ReadFile(name + ".sha256")
	if err != nil {
		return arch.Binary{}, err
	}
	sum, _, _ := strings.Cut(strings.TrimSpace(string(sumFile)), " ")
	if len(sum) != 2*sha256.Size {
		return arch.Binary{}, errors.New(name + ".sha256 holds no checksum")
	}
	file, err := minions.Open(name + ".gz")
	if err != nil {
		return arch.Binary{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return arch.Binary{}, err
	}
	packed := io.NewSectionReader(file.(io.ReaderAt), 0, info.Size())
	// A gzip file ends with the size of its content (RFC 1952).
	var size [4]byte
	if _, err := packed.ReadAt(size[:], info.Size()-int64(len(size))); err != nil {
		return arch.Binary{}, fmt.Errorf("%s.gz is cut short: %w", name, err)
	}
	return arch.Binary{Arch: a, Gzip: packed, SHA256: sum, Size: int64(binary.LittleEndian.Uint32(size[:]))}, nil
}

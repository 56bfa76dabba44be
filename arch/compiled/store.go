package compiled

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/natron-fleet/natron/arch"
)

// store keeps compressed minions in a folder under root that is named for their source.
type store struct{ root, name string }

func (s store) path(cpu arch.Arch) string {
	return filepath.Join(s.root, s.name, "natron-minion-linux-"+string(cpu)+".gz")
}

// load reads a minion through, which has gzip check it. The file then stays open, to be read in place.
func (s store) load(cpu arch.Arch) (_ arch.Binary, err error) {
	file, err := os.Open(s.path(cpu))
	if err != nil {
		return arch.Binary{}, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return arch.Binary{}, err
	}
	binary, hash := arch.Binary{Arch: cpu, Gzip: io.NewSectionReader(file, 0, info.Size())}, sha256.New()
	content, err := gzip.NewReader(binary.Compressed())
	if err != nil {
		return arch.Binary{}, err
	}
	binary.Size, err = io.Copy(hash, content)
	binary.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return binary, err
}

// add keeps the executable that build writes to a path.
func (s store) add(cpu arch.Arch, build func(path string) error) (arch.Binary, error) {
	dir := filepath.Join(s.root, s.name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return arch.Binary{}, err
	}
	// What is left of a build that was killed starts with the CPU's name.
	removeWhere(dir, func(name string) bool { return strings.HasPrefix(name, string(cpu)) })
	scratch, err := os.MkdirTemp(dir, string(cpu)+"-")
	if err != nil {
		return arch.Binary{}, err
	}
	defer os.RemoveAll(scratch)
	built := filepath.Join(scratch, "natron-minion")
	if err := build(built); err != nil {
		return arch.Binary{}, err
	}
	executable, err := os.ReadFile(built)
	if err != nil {
		return arch.Binary{}, err
	}
	packed, _ := io.ReadAll(arch.Pack(cpu, executable).Compressed()) // It is in memory.
	if err := renameio.WriteFile(s.path(cpu), packed, 0o644, renameio.WithTempDir(scratch)); err != nil {
		return arch.Binary{}, err
	}
	removeWhere(s.root, func(name string) bool { return name != s.name })
	return s.load(cpu)
}

// removeWhere tidies, which is not worth failing for.
func removeWhere(dir string, unwanted func(name string) bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if unwanted(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

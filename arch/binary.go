package arch

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"time"
)

// ErrCompiling says that a minion is not there yet. Asking again gives it, or the reason why not, within CompileTime.
var ErrCompiling = errors.New("the master is compiling the minion")

// CompileTime is the longest that a master spends on compiling one minion.
const CompileTime = 30 * time.Minute

// Binary is a compressed minion executable. Any number of deploys may read one at once.
type Binary struct {
	Arch Arch
	// Gzip is the compressed file. Read it through Compressed.
	Gzip *io.SectionReader
	// SHA256, in hex, and Size describe the uncompressed file.
	SHA256 string
	Size   int64
}

// Compressed returns a new reader of the whole gzip file.
func (b Binary) Compressed() io.Reader {
	return io.NewSectionReader(b.Gzip, 0, b.Gzip.Size())
}

// Pack makes a Binary of an executable.
func Pack(a Arch, executable []byte) Binary {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, _ = compressor.Write(executable) // Writing to memory cannot fail.
	_ = compressor.Close()
	sum := sha256.Sum256(executable)
	return Binary{
		Arch:   a,
		Gzip:   io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len())),
		SHA256: hex.EncodeToString(sum[:]),
		Size:   int64(len(executable)),
	}
}

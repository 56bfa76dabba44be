// Package digest names content by its hash, in the algorithms that Salt's source_hash takes.
package digest

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"
)

// Default is the algorithm of the file server.
const Default = "sha256"

const algorithms = "md5 sha1 sha224 sha256 sha384 sha512"

// Digest is a hash in lower-case hex. The zero value means that none is known.
type Digest struct{ Algorithm, Hex string }

// String returns ALGORITHM=HEX.
func (d Digest) String() string { return d.Algorithm + "=" + d.Hex }

// NewHash returns an algorithm by name.
func NewHash(algorithm string) (hash.Hash, error) {
	switch algorithm {
	case "md5":
		return md5.New(), nil
	case "sha1":
		return sha1.New(), nil
	case "sha224":
		return sha256.New224(), nil
	case "sha256":
		return sha256.New(), nil
	case "sha384":
		return sha512.New384(), nil
	case "sha512":
		return sha512.New(), nil
	}
	return nil, fmt.Errorf("unknown hash type %q; use one of: %s", algorithm, algorithms)
}

// Parse reads ALGORITHM=HEX, ALGORITHM:HEX, or HEX alone, whose length gives the algorithm.
func Parse(text string) (Digest, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	cut := strings.IndexAny(text, "=:")
	named, digits := text[:max(cut, 0)], text[cut+1:]
	raw, err := hex.DecodeString(digits)
	for algorithm := range strings.FieldsSeq(algorithms) {
		if sum, _ := NewHash(algorithm); err == nil && sum.Size() == len(raw) && (cut < 0 || named == algorithm) {
			return Digest{algorithm, digits}, true
		}
	}
	return Digest{}, false
}

// Of hashes a stream.
func Of(algorithm string, content io.Reader) (Digest, error) {
	sum, err := NewHash(algorithm)
	if err != nil {
		return Digest{}, err
	}
	// Most files are small, and get only a small buffer.
	const small = 8 << 10
	size, err := io.Copy(sum, io.LimitReader(content, small))
	if err == nil && size == small {
		_, err = io.Copy(sum, content)
	}
	return Digest{algorithm, hex.EncodeToString(sum.Sum(nil))}, err
}

// OfBytes hashes with the default algorithm.
func OfBytes(content []byte) Digest {
	sum := sha256.Sum256(content)
	return Digest{Default, hex.EncodeToString(sum[:])}
}

// Mismatch is content that does not have the hash that it should.
type Mismatch struct{ Want, Got Digest }

func (m *Mismatch) Error() string {
	return fmt.Sprintf("its %s is %s, and should be %s", m.Want.Algorithm, m.Got.Hex, m.Want.Hex)
}

// Verifying returns a reader that ends in a *Mismatch, not in io.EOF, if the content is not d's.
func (d Digest) Verifying(content io.Reader) (io.Reader, error) {
	sum, err := NewHash(d.Algorithm)
	return &verifier{io.TeeReader(content, sum), sum, d}, err
}

type verifier struct {
	content io.Reader
	sum     hash.Hash
	want    Digest
}

func (v *verifier) Read(buffer []byte) (int, error) {
	n, err := v.content.Read(buffer)
	if err == io.EOF {
		if got := (Digest{v.want.Algorithm, hex.EncodeToString(v.sum.Sum(nil))}); got != v.want {
			err = &Mismatch{v.want, got}
		}
	}
	return n, err
}

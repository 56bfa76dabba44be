package bus

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Fingerprint is what people compare to recognise a minion's public key or a master's CA.
type Fingerprint [sha256.Size]byte

// FingerprintOf takes a public key's text, or a certificate as DER.
func FingerprintOf[Bytes string | []byte](identity Bytes) Fingerprint {
	return sha256.Sum256([]byte(identity))
}

// String returns the fingerprint as salt-key writes one: aa:bb:...
func (f Fingerprint) String() string { return strings.ReplaceAll(fmt.Sprintf("% x", f[:]), " ", ":") }

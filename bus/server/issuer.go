package server

import (
	"crypto/ed25519"
	"errors"

	"github.com/nats-io/nkeys"
)

// expandedKey is a key pair that is derived from its seed once. nkeys does that at each use, four times a login.
type expandedKey struct {
	nkeys.KeyPair
	public  string
	private ed25519.PrivateKey
}

func expand(key nkeys.KeyPair) (nkeys.KeyPair, error) {
	public, noPublic := key.PublicKey()
	seed, noSeed := key.Seed()
	_, raw, err := nkeys.DecodeSeed(seed)
	if err := errors.Join(noPublic, noSeed, err); err != nil {
		return nil, err
	}
	return expandedKey{key, public, ed25519.NewKeyFromSeed(raw)}, nil
}

func (k expandedKey) PublicKey() (string, error) { return k.public, nil }

func (k expandedKey) Sign(input []byte) ([]byte, error) { return ed25519.Sign(k.private, input), nil }

package library

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func hashFilters() rows {
	return rows{
		def("base64_decode()", decodeBase64),
		def("base64_encode()", func(c *call) value.Value { return encodeBase64([]byte(c.SelfText())) }),
		def("gen_mac()", randomMAC),
		def("hmac(shared_secret, challenge_hmac)", checkSignature),
		def("hmac_compute(shared_secret)", func(c *call) value.Value { return encodeHex(signature(c)) }),
		def("md5|sha1|sha256|sha512()", func(c *call) value.Value { return encodeHex(hashOf(hashNamed(c.Name), c.SelfText())) }),
		def("random_hash|rand_str(hash_type=None)", randomHash),
		def("random_sample(size, seed=None)", func(c *call) value.Value { return sample(c, c.Int("size")) }),
		def("random_shuffle(seed=None)", shuffle),
		def("random_str()", randomText),
		def("uuid()", nameBasedUUID),
	}
}

func hashNamed(name string) hash.Hash {
	h, err := digest.NewHash(name)
	if err != nil {
		panic(python.Failf("there is no hash %.40q; use md5, sha1, sha224, sha256, sha384 or sha512", name))
	}
	return h
}

func hashOf(h hash.Hash, text string) []byte {
	_, _ = io.WriteString(h, text) // a hash takes every write
	return h.Sum(nil)
}

func encodeHex(data []byte) value.Value { return value.String(hex.EncodeToString(data)) }

func encodeBase64(data []byte) value.String {
	return value.String(base64.StdEncoding.EncodeToString(data))
}

func decodeBase64(c *call) value.Value {
	data, err := base64.StdEncoding.DecodeString(strings.Map(func(r rune) rune {
		if python.IsSpace(r) {
			return -1
		}
		return r
	}, c.SelfText()))
	python.Check(err)
	return value.String(data)
}

func signature(c *call) []byte {
	return hashOf(hmac.New(sha256.New, []byte(c.TextArg("shared_secret"))), c.SelfText())
}

func checkSignature(c *call) value.Value {
	return value.Bool(hmac.Equal([]byte(encodeBase64(signature(c))), []byte(c.TextArg("challenge_hmac"))))
}

// nameBasedUUID is a version 5 UUID in Salt's namespace.
func nameBasedUUID(c *call) value.Value {
	const namespace = "\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"
	id := hashOf(sha1.New(), namespace+c.SelfText())
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return value.String(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16]))
}

func randomBytes(count int64) []byte {
	data := make([]byte, count)
	_, _ = rand.Read(data) // documented never to fail
	return data
}

func selfCount(c *call) int64 {
	count, ok := python.AsInt(c.Self)
	if !ok || count < 0 {
		panic(c.BadSelf("a whole number that is not negative"))
	}
	return count
}

func randomText(c *call) value.Value {
	c.Afford(python.Times(selfCount(c), 3))
	return encodeBase64(randomBytes(selfCount(c)))[:selfCount(c)]
}

// randomHash ignores its subject, by which Salt narrows the choice to that many results.
func randomHash(c *call) value.Value {
	name := "md5"
	if c.Flag("hash_type") {
		name = c.TextArg("hash_type")
	}
	return encodeHex(hashOf(hashNamed(name), rand.Text()))
}

func randomMAC(c *call) value.Value {
	tail := randomBytes(3)
	return value.String(fmt.Sprintf("%s:%02X:%02X:%02X", c.Str(c.Self), tail[0], tail[1], tail[2]))
}

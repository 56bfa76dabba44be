package pkgrepo

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Just enough of OpenPGP (RFC 4880) to tell keys apart and store them. Apt checks the signatures.
const (
	armourStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	armourEnd   = "-----END PGP PUBLIC KEY BLOCK-----"
	primaryTag  = 6
	subkeyTag   = 14
)

var errNoKey = errors.New("it is not an OpenPGP public key of version 4")

// publicKey is a primary key with all its packets. Its own fingerprint comes before its subkeys'.
type publicKey struct {
	fingerprints []string
	packets      []byte
}

func normalID(id string) string {
	return strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(id, " ", "")), "0X")
}

// hasID takes a short id, a long one or a fingerprint.
func (k publicKey) hasID(id string) bool {
	id = normalID(id)
	return len(id) >= 8 && slices.ContainsFunc(k.fingerprints, func(fingerprint string) bool { return strings.HasSuffix(fingerprint, id) })
}

func isArmoured(data []byte) bool { return bytes.Contains(data, []byte(armourStart)) }

func dearmour(text string) (data []byte, err error) {
	for _, block := range strings.Split(text, armourStart)[1:] {
		block, _, _ = strings.Cut(block, armourEnd)
		var encoded strings.Builder
		for line := range strings.Lines(block) {
			// Headers have a colon, and the checksum is an equals sign and four characters.
			if line = strings.TrimSpace(line); !strings.Contains(line, ":") && (len(line) != 5 || line[0] != '=') {
				encoded.WriteString(line)
			}
		}
		if data, err = base64.StdEncoding.AppendDecode(data, []byte(encoded.String())); err != nil {
			return nil, errNoKey
		}
	}
	return data, nil
}

// nextPacket returns the first packet's tag and body, and the packet's length with its header.
func nextPacket(data []byte) (tag byte, body []byte, size int, err error) {
	if len(data) < 2 || data[0]&0x80 == 0 {
		return 0, nil, 0, errNoKey
	}
	// The length is offset plus the number in data[from:to].
	from, to, offset := 1, 2, int64(0)
	switch tag = data[0] & 0x3f; {
	case data[0]&0x40 == 0 && data[0]&3 != 3: // the old format
		tag, to = tag>>2, 1+1<<(data[0]&3)
	case data[0]&0x40 == 0 || data[1] >= 224 && data[1] < 255: // a stream, which no key is
		return 0, nil, 0, errNoKey
	case data[1] == 255:
		from, to = 2, 6
	case data[1] >= 192:
		to, offset = 3, 192-192<<8
	}
	var length int64
	for _, b := range data[from:min(to, len(data))] {
		length = length<<8 | int64(b)
	}
	if length += offset; to > len(data) || length > int64(len(data)-to) {
		return 0, nil, 0, errNoKey
	}
	return tag, data[to : to+int(length)], to + int(length), nil
}

func parseKeys(data []byte) (keys []publicKey, err error) {
	if isArmoured(data) {
		if data, err = dearmour(string(data)); err != nil {
			return nil, err
		}
	}
	for len(data) > 0 {
		tag, body, size, err := nextPacket(data)
		if tag == primaryTag {
			keys = append(keys, publicKey{})
		}
		isKey := tag == primaryTag || tag == subkeyTag
		if err != nil || len(keys) == 0 || isKey && !bytes.HasPrefix(body, []byte{4}) {
			return nil, errNoKey
		}
		key := &keys[len(keys)-1]
		if isKey {
			fingerprint := sha1.Sum(append([]byte{0x99, byte(len(body) >> 8), byte(len(body))}, body...))
			key.fingerprints = append(key.fingerprints, fmt.Sprintf("%X", fingerprint))
		}
		key.packets, data = append(key.packets, data[:size]...), data[size:]
	}
	if len(keys) == 0 {
		return nil, errNoKey
	}
	return keys, nil
}

// encodeKeys leaves out the armour's checksum, which is optional.
func encodeKeys(keys []publicKey, armoured bool) []byte {
	var data []byte
	for _, key := range keys {
		data = append(data, key.packets...)
	}
	if !armoured {
		return data
	}
	text := []byte(armourStart + "\n\n")
	for line := range slices.Chunk(data, 48) {
		text = append(base64.StdEncoding.AppendEncode(text, line), '\n')
	}
	return append(text, armourEnd+"\n"...)
}

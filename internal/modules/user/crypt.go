package user

import (
	"bytes"
	"crypto/rand"
	"crypto/sha512"
	"fmt"
	"strconv"
	"strings"
)

// SHA-512 crypt, which every Linux C library reads. Without cgo there is no crypt(3) to call, and
// without it there is no telling whether a password is already set.
const (
	cryptPrefix   = "$6$"
	cryptAlphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	defaultRounds = 5000
	// maxRounds keeps a strange hash from holding up a run. One with more is replaced.
	maxRounds = 5_000_000
)

func newHash(password string) string { return crypt(password, "rounds=100000$"+rand.Text()) }

func hashMatches(hash, password string) bool {
	setting, ok := strings.CutPrefix(hash, cryptPrefix)
	return ok && crypt(password, setting) == hash
}

// crypt takes a setting of the form [rounds=N$]SALT[$...].
func crypt(password, setting string) string {
	prefix, rounds := cryptPrefix, defaultRounds
	if rest, ok := strings.CutPrefix(setting, "rounds="); ok {
		count, after, _ := strings.Cut(rest, "$")
		rounds, _ = strconv.Atoi(count)
		rounds, setting = min(max(rounds, 1000), maxRounds), after
		prefix += fmt.Sprintf("rounds=%d$", rounds)
	}
	salt, _, _ := strings.Cut(setting, "$")
	salt = salt[:min(len(salt), 16)]
	return prefix + salt + "$" + encodeDigest(stretch([]byte(password), []byte(salt), rounds))
}

func sum(parts ...[]byte) []byte {
	digest := sha512.Sum512(bytes.Join(parts, nil))
	return digest[:]
}

func fill(digest []byte, length int) []byte {
	return bytes.Repeat(digest, length/len(digest)+1)[:length]
}

func stretch(password, salt []byte, rounds int) []byte {
	alternate := sum(password, salt, password)
	parts := [][]byte{password, salt, fill(alternate, len(password))}
	for bits := len(password); bits > 0; bits >>= 1 {
		parts = append(parts, [][]byte{password, alternate}[bits&1])
	}
	digest := sum(parts...)
	password = fill(sum(bytes.Repeat(password, len(password))), len(password))
	salt = fill(sum(bytes.Repeat(salt, 16+int(digest[0]))), len(salt))
	for round := range rounds {
		mix := [4][]byte{digest, salt, password, password}
		if round%2 == 1 {
			mix[0], mix[3] = password, digest
		}
		if round%3 == 0 {
			mix[1] = nil
		}
		if round%7 == 0 {
			mix[2] = nil
		}
		digest = sum(mix[:]...)
	}
	return digest
}

// encodeDigest takes the bytes in threes, 21 apart and rotating, and writes each group's low bits first.
func encodeDigest(digest []byte) string {
	var text []byte
	write := func(group, characters int) {
		for range characters {
			text = append(text, cryptAlphabet[group&63])
			group >>= 6
		}
	}
	for i := range 21 {
		at := func(position int) int { return int(digest[i+21*((i+position)%3)]) }
		write(at(0)<<16|at(1)<<8|at(2), 4)
	}
	write(int(digest[63]), 2)
	return string(text)
}

// Package pyrandom gives the numbers that Python's random module does for a seed. States spread cron jobs
// by seeding it with the minion's id, and those must not move when Natron takes over from Salt.
package pyrandom

import (
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"slices"

	"github.com/natron-fleet/natron/value"
)

// Twister is MT19937.
type Twister struct {
	state [stateWords]uint32
	next  int
}

const stateWords = 624

// New is random.Random(seed).
func New(seed value.Value) (*Twister, error) {
	var number big.Int
	switch seed := seed.(type) {
	case value.Int:
		number.SetInt64(int64(seed))
	case value.String:
		sum := sha512.Sum512([]byte(seed))
		number.SetBytes(append([]byte(seed), sum[:]...))
	default:
		return nil, fmt.Errorf("a seed must be text or a whole number, not %s", seed.TypeName())
	}
	var key []uint32
	for word := range slices.Chunk(number.FillBytes(make([]byte, 4*max((number.BitLen()+31)/32, 1))), 4) {
		key = append(key, binary.BigEndian.Uint32(word))
	}
	slices.Reverse(key)
	t := new(Twister)
	t.seed(key)
	return t, nil
}

func (t *Twister) seed(key []uint32) {
	s, i := &t.state, 1
	scrambled := func(factor uint32) uint32 { return (s[i-1] ^ s[i-1]>>30) * factor }
	advance := func() {
		if i++; i == stateWords {
			s[0], i = s[stateWords-1], 1
		}
	}
	for s[0] = 19650218; i < stateWords; i++ {
		s[i] = scrambled(1812433253) + uint32(i)
	}
	i = 1
	for k := range max(stateWords, len(key)) {
		s[i] = (s[i] ^ scrambled(1664525)) + key[k%len(key)] + uint32(k%len(key))
		advance()
	}
	for range stateWords - 1 {
		s[i] = (s[i] ^ scrambled(1566083941)) - uint32(i)
		advance()
	}
	s[0] = 1 << 31
}

func (t *Twister) word() uint32 {
	s, i := &t.state, t.next
	t.next = (i + 1) % stateWords
	y := s[i]&(1<<31) | s[t.next]&^(1<<31)
	s[i] = s[(i+397)%stateWords] ^ y>>1 ^ (y&1)*0x9908b0df
	y = s[i] ^ s[i]>>11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Below returns a number from 0 to n-1.
func (t *Twister) Below(n uint64) uint64 {
	for width := bits.Len64(n); ; {
		var drawn uint64
		for done := 0; done < width; done += 32 {
			drawn |= uint64(t.word()>>max(32-(width-done), 0)) << done
		}
		if drawn < n {
			return drawn
		}
	}
}

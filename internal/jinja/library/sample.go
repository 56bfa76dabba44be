package library

import (
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// sample picks as Python's random.sample does. With a seed, such as the minion's id, it picks the
// same items as Salt, so a file that lists them does not change when Natron takes over.
func sample(c *call, size int) value.Value {
	pool, seed := c.Append(nil, c.SelfItems()...), string(randomBytes(sha512.Size))
	if size < 0 || size > len(pool) {
		panic(python.Failf("cannot take a sample of %d from %d items", size, len(pool)))
	}
	if c.Has("seed") {
		seed = c.Str(c.Arg("seed"))
	}
	random, picked := newTwister(hex.EncodeToString(hashOf(sha512.New(), seed))), c.List()
	redraws := len(pool) > redrawThreshold(size)
	for len(picked.Items) < size {
		i := random.below(len(pool))
		if pool[i] == nil {
			continue
		}
		if picked.Items, pool[i] = c.Append(picked.Items, pool[i]), nil; !redraws {
			pool[i], pool = pool[len(pool)-1], pool[:len(pool)-1]
		}
	}
	return picked
}

func shuffle(c *call) value.Value {
	c.Self = c.List(c.SelfItems()...)
	return sample(c, len(c.SelfItems()))
}

// redrawThreshold is the length past which Python leaves gaps in the pool, and draws again on hitting one.
func redrawThreshold(size int) int {
	table := 0
	if size > 5 {
		for table = 4; table < size*3; {
			table *= 4
		}
	}
	return 21 + table
}

const twisterSize = 624

// twister is the Mersenne Twister, MT19937.
type twister struct {
	state [twisterSize]uint32
	next  int
}

// newTwister is random.Random(seed) for a seed whose length is a multiple of four.
func newTwister(seed string) *twister {
	var key []uint32
	for word := range slices.Chunk(append([]byte(seed), hashOf(sha512.New(), seed)...), 4) {
		key = append(key, binary.BigEndian.Uint32(word))
	}
	slices.Reverse(key)

	t := &twister{}
	s, i := &t.state, 1
	s[0] = 19650218
	for j := 1; j < twisterSize; j++ {
		s[j] = 1812433253*(s[j-1]^s[j-1]>>30) + uint32(j)
	}
	stir := func(factor, addend uint32) {
		s[i] = (s[i] ^ (s[i-1]^s[i-1]>>30)*factor) + addend
		if i++; i == twisterSize {
			s[0], i = s[twisterSize-1], 1
		}
	}
	for j := range twisterSize {
		stir(1664525, key[j%len(key)]+uint32(j%len(key)))
	}
	for range twisterSize - 1 {
		stir(1566083941, -uint32(i))
	}
	s[0] = 1 << 31
	return t
}

func (t *twister) word() uint32 {
	s, i := &t.state, t.next
	t.next = (i + 1) % twisterSize
	y := s[i]&(1<<31) | s[t.next]&(1<<31-1)
	s[i] = s[(i+397)%twisterSize] ^ y>>1 ^ (y&1)*0x9908b0df
	y = s[i] ^ s[i]>>11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

func (t *twister) below(limit int) int {
	for {
		if n := int(t.word() >> (32 - bits.Len(uint(limit)))); n < limit {
			return n
		}
	}
}

package library

import (
	"crypto/sha512"
	"encoding/hex"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/pyrandom"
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
	random, err := pyrandom.New(value.String(hex.EncodeToString(hashOf(sha512.New(), seed))))
	python.Check(err)
	picked, redraws := c.List(), len(pool) > redrawThreshold(size)
	for len(picked.Items) < size {
		i := random.Below(uint64(len(pool)))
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

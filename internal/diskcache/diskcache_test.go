package diskcache

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/digest"
)

func TestTheLongestUnusedGoFirstAndThoseInUseStay(t *testing.T) {
	cache := New(t.TempDir(), 4*block)
	var sums []digest.Digest
	for i, age := range []time.Duration{2 * maxAge, 3 * time.Hour, 2 * time.Hour, time.Hour, 0} {
		path, sum, err := cache.PutBytes(digest.Digest{}, []byte{byte(i)})
		if err = errors.Join(err, os.Chtimes(path, time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
		sums = append(sums, sum)
	}
	expect := func(needed int64, want ...bool) {
		t.Helper()
		cache.MakeRoom(needed)
		var got []bool
		for _, sum := range sums {
			got = append(got, cache.Has(sum))
		}
		if !slices.Equal(got, want) {
			t.Errorf("with room for %d, kept %v, want %v", needed, got, want)
		}
	}
	expect(0, false, true, true, true, true)
	cache.Get(sums[1])
	expect(block, false, true, false, true, true)
	expect(100*block, false, true, false, false, true)
}

func TestWrongContentIsNotStored(t *testing.T) {
	cache, want := New(t.TempDir(), DefaultLimit), digest.OfBytes([]byte("right"))
	_, _, err := cache.PutBytes(want, []byte("wrong"))
	if _, ok := errors.AsType[*digest.Mismatch](err); !ok || cache.Has(want) {
		t.Errorf("got %v", err)
	}
}

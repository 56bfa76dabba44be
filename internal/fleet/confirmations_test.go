package fleet

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestEachReturnIsConfirmedOnceAndInTimeHoweverTheyCome(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		gaps := rapid.SliceOfN(rapid.IntRange(0, 30), 1, 300).Draw(r, "milliseconds between returns")
		synctest.Test(t, func(t *testing.T) {
			var (
				c         confirmations
				confirmed = make([]atomic.Int32, len(gaps))
			)
			for i, gap := range gaps {
				time.Sleep(time.Duration(gap) * time.Millisecond)
				stored := time.Now()
				c.noteReturn()
				c.add(func() {
					if confirmed[i].Add(1); time.Since(stored) > longestHold {
						t.Errorf("return %d waited for %v", i, time.Since(stored))
					}
				})
			}
			time.Sleep(lull)
			synctest.Wait()
			for i := range confirmed {
				if times := confirmed[i].Load(); times != 1 {
					t.Errorf("return %d was confirmed %d times", i, times)
				}
			}
		})
	})
}

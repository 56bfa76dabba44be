package translate_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
)

func TestWhatStaysInAChangingListingIsReturnedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := make([]int, rapid.IntRange(1, 20).Draw(t, "items"))
		for i := range items {
			items[i] = i
		}
		size, changeAt, deletes := rapid.IntRange(1, 5).Draw(t, "size"), rapid.IntRange(1, 6).Draw(t, "when"), rapid.Bool().Draw(t, "deletes")
		staying, calls := slices.Clone(items[1:]), 0
		got, err := translate.AllPages(strconv.Itoa, func(page int) (translate.Page[int], error) {
			if calls++; calls == changeAt && deletes {
				items = items[1:]
			} else if calls == changeAt {
				items = slices.Insert(items, 0, -1)
			}
			start, end := min((page-1)*size, len(items)), min(page*size, len(items))
			return translate.Page[int]{Items: items[start:end], More: end < len(items), Total: len(items)}, nil
		})
		if got = slices.DeleteFunc(got, func(item int) bool { return item <= 0 }); err != nil || !slices.Equal(got, staying) {
			t.Fatalf("got %v, %v; want %v", got, err, staying)
		}
	})
}

func TestMarksSurviveTagsAndNames(t *testing.T) {
	id := rapid.StringMatching(`[0-9a-f]{16}`)
	rapid.Check(t, func(t *rapid.T) {
		marks := translate.Marks{
			Owner: cloud.Owner{Installation: id.Draw(t, "installation"), CreateID: id.Draw(t, "create")},
			Role:  rapid.StringMatching(`[a-j]{1,8}(-[0-9]{1,2})?`).Draw(t, "role"), Keep: rapid.Bool().Draw(t, "keep"),
		}
		if inTags, inName := translate.MarksInTags(append(marks.Tags(), "web", translate.KeepRootTag)), translate.MarksInName(marks.Name()); inTags != marks || inName != marks {
			t.Fatalf("%v came back as %v and %v", marks, inTags, inName)
		}
		if translate.MarksInTags(marks.Tags()[:2]).BelongTo(marks.Owner) || translate.MarksInName("my-"+marks.Name()).BelongTo(cloud.Owner{}) {
			t.Fatal("incomplete marks have an owner")
		}
	})
}

func TestALookUpIsSharedForAShortWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache translate.Cache[int32]
		var loads atomic.Int32
		expect := func(key string, want int32) {
			got, err := cache.Get(t.Context(), key, func() (int32, error) {
				time.Sleep(time.Second)
				return loads.Add(1), nil
			})
			if got != want || err != nil {
				t.Errorf("%s gave %d, %v; want %d", key, got, err, want)
			}
		}
		go expect("a", 1)
		expect("a", 1)
		expect("b", 2)
		expect("a", 1)
		time.Sleep(time.Minute)
		expect("a", 3)

		failure := errors.New("no")
		if _, err := cache.Get(t.Context(), "c", func() (int32, error) { return 0, failure }); !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
		expect("c", 4)

		// One caller giving up does not fail those who wait for it.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() {
			_, _ = cache.Get(ctx, "d", func() (int32, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			})
		}()
		synctest.Wait()
		expect("d", 5)
	})
}

package translate

import (
	"encoding/json"
	"errors"

	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	maxPages = 10_000
	// maxStalePages in a row may hold nothing new, since new items push old ones onto later pages.
	maxStalePages = 3
	maxPasses     = 3
)

// ErrPagingLoop means that a listing's pages never came to an end.
var ErrPagingLoop = errors.New("the pages of the listing go round in a loop")

// Page is one answer of a listing.
type Page[T any] struct {
	Items []T
	More  bool
	// Total is the size of the whole listing, or zero if the provider does not say.
	Total int
}

// AllPages reads a listing from page 1 to its end, and returns each item once. A listing that shrank
// meanwhile is read again, since a deletion moves an item onto a page that has been read.
func AllPages[T any](id func(T) string, fetch func(page int) (Page[T], error)) ([]T, error) {
	for pass := 1; ; pass++ {
		items, shrank, err := readPages(id, fetch)
		if err != nil || !shrank || pass == maxPasses {
			return items, err
		}
	}
}

func readPages[T any](id func(T) string, fetch func(page int) (Page[T], error)) (items []T, shrank bool, err error) {
	seen := map[string]bool{}
	for number, stale, total := 1, 0, 0; number <= maxPages && stale < maxStalePages; number++ {
		page, err := fetch(number)
		if err != nil {
			return nil, false, err
		}
		shrank, total = shrank || page.Total < total, page.Total
		stale++
		for _, item := range page.Items {
			if !seen[id(item)] {
				seen[id(item)], items, stale = true, append(items, item), 0
			}
		}
		if !page.More && (stale == 0 || len(page.Items) == 0) {
			return items, shrank, nil
		}
	}
	return nil, false, ErrPagingLoop
}

// Describe turns one of an SDK's structs into a mapping, under the API's own field names.
func Describe[T any](item *T) (*value.Map, error) {
	text, err := json.Marshal(item)
	if err != nil {
		return nil, err
	}
	parsed, err := value.ParseJSON(text)
	described, _ := parsed.(*value.Map)
	return described, err
}

// Details is Describe for Instance.Details. A brief listing has none.
func Details[T any](item *T, detail cloud.Detail, secret ...string) (*pb.Map, error) {
	if detail == cloud.Brief {
		return nil, nil
	}
	described, err := Describe(item)
	if err != nil {
		return nil, err
	}
	for _, name := range secret {
		described.Delete(name)
	}
	return value.MapToProto(described), nil
}

// Catalogue describes items under the names that a profile gives them.
func Catalogue[T any](items []T, name func(T) string) (*value.Map, error) {
	entries := value.NewMap()
	for _, item := range items {
		described, err := Describe(&item)
		if err != nil {
			return nil, err
		}
		entries.Set(name(item), described)
	}
	return entries, nil
}

package fakecloud

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Object is a JSON object. Fakes write their own, so that they share no mistake with an SDK.
type Object = map[string]any

// Reply writes a status and, unless it is nil, a JSON body.
func Reply(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body) // it writes to memory
	}
}

// Page returns the page of items that a request asks for, with its number and whether another follows.
func Page[T any](c *Cloud, r *http.Request, items []T) (page []T, number int, more bool) {
	query := r.URL.Query()
	number, _ = strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(cmp.Or(query.Get("per_page"), query.Get("page_size"), "20"))
	number, size = max(number, 1), min(max(size, 1), c.options.PageSize)
	start, end := min((number-1)*size, len(items)), min(number*size, len(items))
	return items[start:end], number, end < len(items)
}

// List copies items so that none at all is written as [], and not as null.
func List[T any](items []T) []T { return append([]T{}, items...) }

// Only returns the items that pass a test, or with none all of them.
func Only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return keep != nil && !keep(item) })
}

// Objects describes the items that pass a test.
func Objects[T any](items []T, keep func(T) bool, describe func(T) Object) []Object {
	objects := []Object{}
	for _, item := range Only(items, keep) {
		objects = append(objects, describe(item))
	}
	return objects
}

// Find returns the first item that passes a test, or nil.
func Find[T any](items []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i]
	}
	return nil
}

// Remove takes an item out of a list.
func Remove[T comparable](items *[]T, item T) {
	*items = slices.DeleteFunc(*items, func(other T) bool { return other == item })
}

// Evidence returns the path of a recording or specification under ../shared/clouds, beside the
// repository. These belong to the vendors and are not part of it, so they may be missing.
func Evidence(name string) (path string, found bool) {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			path = filepath.Join(dir, "..", "shared", "clouds", name)
			_, err := os.Stat(path)
			return path, err == nil
		}
	}
	return "", false
}

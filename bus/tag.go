//go:build !minion

package bus

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxTagLength   = 1000
	maxTagSegments = 32
)

// ParseTag returns the topic of a tag that someone other than the master has chosen.
func ParseTag(tag string) (Topic, error) {
	if tag == "" || len(tag) > maxTagLength || strings.Count(tag, "/") >= maxTagSegments || !utf8.ValidString(tag) || strings.ContainsFunc(tag, unicode.IsControl) {
		return nil, fmt.Errorf("a tag has 1 to %d bytes of UTF-8, up to %d segments, and no control character", maxTagLength, maxTagSegments)
	}
	return strings.Split(tag, "/"), nil
}

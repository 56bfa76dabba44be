package file

import (
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// maxDiffed is the size of the largest file whose changes are shown.
const maxDiffed = 1 << 20

func isBinary(content string) bool {
	return strings.Contains(content, "\x00") || !utf8.ValidString(content)
}

const (
	hiddenDiff = "<show_changes=False>"
	largeDiff  = "Replace large file"
)

func diff(before, after string, show bool) string {
	switch {
	case !show:
		return hiddenDiff
	case max(len(before), len(after)) > maxDiffed:
		return largeDiff
	case isBinary(before) || isBinary(after):
		return "Replace binary file"
	}
	return udiff.Unified("", "", before, after)
}

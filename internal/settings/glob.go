package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/natron-fleet/natron/internal/lazy"
)

// leftover matches the copies that editors, patch and package managers leave beside a file.
var leftover = lazy.Regexp(`^#.*#$|~$|\.(bak|orig|rej|swp|dpkg-[a-z]+|ucf-[a-z]+|rpm(new|save|orig)|apk-new)$`)

// Glob lists, in name order, the files that a path or a pattern from a settings file in dir names. As in
// a shell, a wildcard skips hidden files. One at the end also skips backups, such as web.conf~.
func Glob(dir, pattern string) ([]string, error) {
	literal, err := Path(dir, pattern)
	if err != nil {
		return nil, err
	}
	// filepath.Glob says nothing of a folder that it cannot read, whose files would silently go missing.
	if _, err := os.ReadDir(filepath.Dir(literal)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	whole, _ := Path(escapeGlob(dir), strings.ReplaceAll(pattern, "[!", "[^")) // fails only as it would have above
	matches, err := filepath.Glob(whole)
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid pattern; check its brackets", pattern)
	}
	return slices.DeleteFunc(matches, func(match string) bool {
		return isHidden(match) && !isHidden(pattern) || strings.HasSuffix(pattern, "*") && leftover().MatchString(filepath.Base(match))
	}), nil
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

func escapeGlob(path string) string {
	for _, special := range []string{`\`, "*", "?", "["} {
		path = strings.ReplaceAll(path, special, `\`+special)
	}
	return path
}

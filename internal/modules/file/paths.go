package file

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/safefile"
)

// expandHome resolves a leading ~ or ~user.
func expandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home, err := os.UserHomeDir()
	if name != "" {
		var account *user.User
		if account, err = user.Lookup(name); err == nil {
			home = account.HomeDir
		}
	}
	if err != nil {
		return path
	}
	return home + path[1+len(name):]
}

// absolute returns a path that is fit to be changed.
func absolute(name string) (string, error) {
	path := expandHome(name)
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("specified file %s is not an absolute path", name)
	}
	return filepath.Clean(path), nil
}

// inspect returns a name as an absolute path, and what is there.
func inspect(name string, follow bool) (string, safefile.Info, error) {
	path, err := absolute(name)
	if err != nil {
		return "", safefile.Info{}, err
	}
	info, err := safefile.Stat(path, follow)
	return path, info, err
}

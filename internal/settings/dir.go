// Package settings reads the configuration folder, which is laid out like /etc/salt.
//
// Nothing here writes to the folder or caches it: every call reads the files as they are now.
// A missing file gives defaults. A file that exists but cannot be read or parsed is always an error.
package settings

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Dir returns the absolute path of the configuration folder: the -c flag's value, else
// $NATRON_CONFIG_DIR, else the user's default. Only the default may be missing.
func Dir(flag string) (string, error) {
	named := cmp.Or(flag, os.Getenv("NATRON_CONFIG_DIR"))
	if named == "" {
		return userFolder("/etc/natron", "XDG_CONFIG_HOME", ".config")
	}
	// Shells leave the ~ of --config-dir=~/natron as it is.
	named, err := Path("", named)
	if err != nil {
		return "", err
	}
	const fix = "create it, or name another with -c or NATRON_CONFIG_DIR"
	if info, err := os.Stat(named); err != nil {
		return "", fmt.Errorf("no configuration folder: %w; %s", err, fix)
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s is a file; name the configuration folder that holds it", named)
	}
	return filepath.Abs(named)
}

// userFolder returns forRoot, or for any other user Natron's folder under an XDG base folder.
func userFolder(forRoot, variable, underHome string) (string, error) {
	if os.Geteuid() == 0 {
		return forRoot, nil
	}
	return xdgFolder(variable, underHome)
}

func xdgFolder(variable, underHome string) (string, error) {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) { // the XDG specification has relative paths ignored
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no default folder: %w; set it or %s", err, variable)
		}
		base = filepath.Join(home, underHome)
	}
	return filepath.Abs(filepath.Join(base, "natron"))
}

// Path resolves a path from a settings file: ~ is the user's home, and a relative path starts at dir.
func Path(dir, path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand ~: %w", err)
		}
		return filepath.Join(home, path[1:]), nil
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	return filepath.Join(dir, path), nil
}

// DirHelp describes the -c flag.
const DirHelp = "the configuration `folder` (default $NATRON_CONFIG_DIR, else /etc/natron for root and ~/.config/natron for others)"

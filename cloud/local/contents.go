package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/natron-fleet/natron/internal/sandbox"
)

const (
	diskBytes    = 2 << 30
	maxHostname  = 64
	dpkgDatabase = "/var/lib/dpkg"
)

// systemContents lays out the host's installed programs, without the secret folders.
func systemContents(isolation isolation, secretFolders []string) (sandbox.Contents, error) {
	contents := sandbox.Contents{DiskBytes: diskBytes, HostNetwork: isolation == hostNetwork}
	// The rest of /usr comes from packages. These are where an administrator's own files go.
	hidden := slices.Concat(secretFolders, []string{"/usr/etc", "/usr/home", "/usr/local", "/usr/src"})
	for _, name := range ownDpkgFiles() {
		hidden = append(hidden, filepath.Join(resolve(dpkgDatabase), name))
	}
	for _, path := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", dpkgDatabase} {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		source := resolve(path)
		if inUsr, ok := below(resolve("/usr"), source); ok && path != "/usr" {
			contents.Entries = append(contents.Entries, sandbox.Link(path, filepath.Join("/usr", inUsr)))
			continue
		}
		if secret, ok := containing(secretFolders, source); ok {
			return contents, fmt.Errorf("a local machine needs %s, but must not see the master's folder %s: give the master a folder of its own", path, secret)
		}
		layer := sandbox.Layer{Source: source, Target: path}
		for _, path := range hidden {
			if relative, ok := below(source, path); ok && relative != "." {
				layer.Hidden = append(layer.Hidden, relative)
			}
		}
		contents.Layers = append(contents.Layers, layer)
	}
	return contents, nil
}

// ownDpkgFiles names what dpkg must own to work. Without shifted ids, the host's belong to nobody.
func ownDpkgFiles() []string {
	if os.Geteuid() == 0 {
		return nil
	}
	return []string{"status", "status-old", "lock", "lock-frontend", "triggers/Lock", "triggers/Unincorp"}
}

func machineContents(r record, secretFolders []string) (sandbox.Contents, error) {
	contents, err := systemContents(r.Isolation, secretFolders)
	if err != nil {
		return contents, err
	}
	contents.Hostname = r.Name[:min(len(r.Name), maxHostname)]
	etc := hostEtc{root: "/etc", secretFolders: secretFolders}
	contents.Entries = slices.Concat(contents.Entries, emptyFolders(), aptFiles(), etc.entries(contents.Hostname, contents.HostNetwork))
	return contents, nil
}

func emptyFolders() []sandbox.Entry {
	entries := []sandbox.Entry{
		sandbox.Folder("/root", 0o700),
		sandbox.Folder("/tmp", fs.ModeSticky|0o777),
		sandbox.Folder("/var/tmp", fs.ModeSticky|0o777),
		sandbox.Folder("/run/lock", fs.ModeSticky|0o777),
		sandbox.Link("/var/run", "/run"),
		sandbox.Link("/var/lock", "/run/lock"),
	}
	for _, path := range []string{
		"/home", "/mnt", "/opt", "/srv", "/var/cache", "/var/lib", "/var/log", "/var/mail", "/var/spool",
		"/usr/local/bin", "/usr/local/etc", "/usr/local/lib", "/usr/local/sbin", "/usr/local/share", "/usr/src",
	} {
		entries = append(entries, sandbox.Folder(path, 0o755))
	}
	return entries
}

// aptFiles lets a machine on a Debian-like host install packages.
func aptFiles() []sandbox.Entry {
	if _, err := os.Stat(dpkgDatabase); err != nil {
		return nil
	}
	var entries []sandbox.Entry
	for _, path := range []string{
		"/etc/apt/apt.conf.d", "/etc/apt/preferences.d", "/etc/apt/sources.list.d",
		"/var/cache/apt/archives/partial", "/var/cache/debconf", "/var/lib/apt/lists/partial", "/var/log/apt",
	} {
		entries = append(entries, sandbox.Folder(path, 0o755))
	}
	if len(ownDpkgFiles()) == 0 {
		return entries
	}
	status, _ := os.ReadFile(dpkgDatabase + "/status") // with none, no package counts as installed
	return append(entries,
		sandbox.File(dpkgDatabase+"/status", 0o644, string(status)),
		sandbox.File(dpkgDatabase+"/triggers/Unincorp", 0o644, ""),
		sandbox.File("/etc/apt/apt.conf.d/00-one-user", 0o644, "APT::Sandbox::User \"root\";\n"))
}

// resolve follows the links in an absolute path, as far as it exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == "/" {
		return resolved
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// below returns path relative to folder, if it is that folder or lies in it.
func below(folder, path string) (string, bool) {
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

func containing(folders []string, path string) (string, bool) {
	for _, folder := range folders {
		if _, ok := below(folder, path); ok {
			return folder, true
		}
	}
	return "", false
}

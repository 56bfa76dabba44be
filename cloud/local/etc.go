package local

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/sandbox"
)

// sharedEtc lists all that a machine gets of the host's /etc: what its programs need to run.
func sharedEtc() []string {
	return []string{
		"ld.so.cache", "ld.so.conf", "ld.so.conf.d", "alternatives",
		"os-release", "lsb-release", "debian_version", "redhat-release", "system-release", "alpine-release",
		"localtime", "timezone", "protocols", "services", "shells", "mime.types", "terminfo",
		"login.defs", "adduser.conf", "pam.d", "security/limits.conf", "security/pam_env.conf",
		"ssl/certs", "ssl/cert.pem", "pki/ca-trust/extracted", "pki/tls/certs", "pki/tls/cert.pem", "crypto-policies",
		"debconf.conf", "dpkg/origins", "apt/trusted.gpg.d",
	}
}

// sharedWithNetwork is added on the host's network. Other package sources often carry a token.
func sharedWithNetwork() []string {
	return []string{"apt/sources.list", "apt/sources.list.d/debian.sources", "apt/sources.list.d/ubuntu.sources"}
}

// credential matches a private key, which people keep beside certificates, and a URL with a password.
var credential = regexp.MustCompile(`PRIVATE KEY-----|://[^/\s]*@`)

// hostEtc makes a machine's /etc from the host's. What cannot be read is left out.
type hostEtc struct {
	root          string
	secretFolders []string
}

func (e hostEtc) entries(hostname string, hostNetwork bool) []sandbox.Entry {
	names, hosts, resolvers := sharedEtc(), "127.0.0.1 localhost\n::1 localhost\n", ""
	if hostNetwork {
		names, hosts, resolvers = append(names, sharedWithNetwork()...), e.text("hosts")+"\n", e.text("resolv.conf")
	}
	var entries []sandbox.Entry
	for _, name := range names {
		entries = append(entries, e.copyOf(name)...)
	}
	machineID := make([]byte, 16)
	_, _ = rand.Read(machineID) // never fails
	return slices.Concat(entries, e.accounts(), []sandbox.Entry{
		sandbox.File("/etc/hostname", 0o644, hostname+"\n"),
		sandbox.File("/etc/hosts", 0o644, hosts+"127.0.1.1 "+hostname+"\n"),
		sandbox.File("/etc/resolv.conf", 0o644, resolvers),
		sandbox.File("/etc/machine-id", 0o444, fmt.Sprintf("%x\n", machineID)),
		sandbox.File("/etc/nsswitch.conf", 0o644, "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n"),
		sandbox.Link("/etc/mtab", "/proc/self/mounts"),
		sandbox.Folder("/etc/skel", 0o755),
	})
}

func (e hostEtc) isSecret(path string) bool {
	_, secret := containing(e.secretFolders, path)
	return secret
}

// text reads a file through any links.
func (e hostEtc) text(name string) string {
	path := resolve(filepath.Join(e.root, name))
	if e.isSecret(path) {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

// copyOf copies what every user may read of a file or folder. Links are copied, not followed.
func (e hostEtc) copyOf(name string) (entries []sandbox.Entry) {
	top := filepath.Join(resolve(filepath.Join(e.root, filepath.Dir(name))), filepath.Base(name))
	_ = filepath.WalkDir(top, func(path string, found fs.DirEntry, err error) error {
		if err == nil {
			entry, ok := e.read(path, found)
			if ok {
				entry.Path = filepath.Join("/etc", name, strings.TrimPrefix(path, top))
				entries = append(entries, entry)
			} else if found.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	return entries
}

func (e hostEtc) read(path string, found fs.DirEntry) (entry sandbox.Entry, ok bool) {
	if e.isSecret(path) {
		return entry, false
	}
	if found.Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		return sandbox.Link("", target), err == nil
	}
	const othersMayRead = 0o004
	info, err := found.Info()
	if err != nil || info.Mode()&othersMayRead == 0 {
		return entry, false
	}
	if !info.Mode().IsRegular() {
		return sandbox.Folder("", 0o755), info.IsDir()
	}
	data, err := os.ReadFile(path)
	return sandbox.Entry{Mode: info.Mode().Perm(), Data: data}, err == nil && !credential.Match(data)
}

// accounts keeps the host's system accounts, which own files in /usr, and none of its people or passwords.
func (e hostEtc) accounts() []sandbox.Entry {
	passwd, shadow, group := "root:x:0:0:root:/root:"+shell+"\n", "root:*:::::::\n", "root:x:0:\n"
	for _, fields := range systemAccounts(e.text("passwd")) {
		passwd += fields[0] + ":x:" + strings.Join(fields[2:], ":") + "\n"
		shadow += fields[0] + ":*:::::::\n"
	}
	for _, fields := range systemAccounts(e.text("group")) {
		group += fields[0] + ":x:" + fields[2] + ":\n"
	}
	return []sandbox.Entry{
		sandbox.File("/etc/passwd", 0o644, passwd), sandbox.File("/etc/shadow", 0o600, shadow), sandbox.File("/etc/group", 0o644, group),
	}
}

// systemAccounts returns the fields of those lines of passwd or group, other than root's.
func systemAccounts(file string) (accounts [][]string) {
	const firstPerson, nobody = 1000, 65534
	for line := range strings.Lines(file) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 4 {
			continue
		}
		if id, _ := strconv.Atoi(fields[2]); 0 < id && id < firstPerson || id == nobody {
			accounts = append(accounts, fields)
		}
	}
	return accounts
}

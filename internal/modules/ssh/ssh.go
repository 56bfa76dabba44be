// Package ssh keeps keys in authorized_keys and known_hosts files. It leaves every other line as it
// is, and a link in a user's home cannot make it read or write a file that is not theirs.
package ssh

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/account"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/textfile"
)

// Module lists the package's states.
func Module() execution.Module {
	return execution.Module{States: []*execution.State{
		execution.DefineState("ssh_auth.present", "Lets a key log in as a user.", authPresent).Ignoring("fingerprint_hash_type"),
		execution.DefineState("ssh_auth.absent", "Stops a key from logging in as a user.", authAbsent).Ignoring("fingerprint_hash_type"),
		execution.DefineState("ssh_known_hosts.present", "Records a host's key.", knownPresent),
		execution.DefineState("ssh_known_hosts.absent", "Forgets a host's keys.", knownAbsent),
	}}
}

// keyFile is a file of keys. The zero value stands for that of a user who does not exist yet.
type keyFile struct {
	textfile.File
	path, home string
	owner      safefile.Attributes
}

// openKeyFile takes a path as sshd does: relative to the home folder, with %h, %u and %%.
func openKeyFile(host *execution.Host, userName, config string) (f keyFile, err error) {
	if f.path = config; userName != "" {
		found, err := account.User(userName)
		if err != nil && host.Test {
			return keyFile{}, nil
		} else if err != nil {
			return keyFile{}, err
		}
		if f.owner, err = safefile.Owner(found.Uid, found.Gid); err != nil {
			return keyFile{}, err
		}
		f.home, f.path = filepath.Clean(found.HomeDir), strings.NewReplacer("%%", "%", "%h", found.HomeDir, "%u", userName).Replace(config)
		if !filepath.IsAbs(f.path) {
			f.path = filepath.Join(f.home, f.path)
		}
	}
	if !filepath.IsAbs(f.path) {
		return keyFile{}, fmt.Errorf("config must be an absolute path, not %s, unless user is set", f.path)
	}
	f.File, err = textfile.Read(f.path)
	return f, err
}

func (f keyFile) lines() []string { return textfile.Lines(f.Text) }

// save gives a new file a mode. New folders are private inside the home, and open outside it.
func (f keyFile) save(lines []string, mode safefile.Mode) error {
	folder := filepath.Dir(f.path)
	shared, private := folder, f.owner
	if f.home != "" && strings.HasPrefix(f.path, f.home+"/") {
		shared = filepath.Dir(f.home)
	}
	if err := safefile.MakeFolders(shared, safefile.Attributes{Mode: new(safefile.Mode(0o755))}); err != nil {
		return err
	}
	private.Mode = new(safefile.Mode(0o700))
	if err := safefile.MakeFolders(folder, private); err != nil {
		return err
	}
	private.Mode = &mode
	return safefile.WriteText(f.path, f.Encode(textfile.Join(lines)), safefile.Options{New: private})
}

// keyType returns the type that a public key in base64 names inside itself, or "" if it is none.
func keyType(key string) string {
	const lengthSize = 4
	blob, err := base64.StdEncoding.DecodeString(key)
	if err != nil || len(blob) <= lengthSize || string(blob[:lengthSize-1]) != "\x00\x00\x00" || len(blob) <= lengthSize+int(blob[lengthSize-1]) {
		return ""
	}
	name := string(blob[lengthSize : lengthSize+int(blob[lengthSize-1])])
	if !isTypeName(name) {
		return ""
	}
	return name
}

func isTypeName(word string) bool {
	known := strings.HasPrefix(word, "ssh-") || strings.HasPrefix(word, "ecdsa-") || strings.HasPrefix(word, "sk-")
	return known && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789-@.") == ""
}

// fullTypeName spells out Salt's short names.
func fullTypeName(name string) string {
	switch name {
	case "r", "rsa":
		return "ssh-rsa"
	case "d", "dss", "dsa":
		return "ssh-dss"
	case "e", "ecdsa":
		return "ecdsa-sha2-nistp256"
	case "ed25519":
		return "ssh-ed25519"
	}
	return name
}

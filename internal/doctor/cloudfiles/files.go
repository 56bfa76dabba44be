package cloudfiles

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// isNew keeps a file that many machines share from being read for each.
func (c checker) isNew(setting value.Entry) bool {
	same := seenSetting{pos: setting.Pos, name: value.Text(setting.Value)}
	defer func() { c.seen[same] = true }()
	return !c.seen[same]
}

func (c checker) checkKeys(login loginSettings) {
	for name, setting := range map[string]value.Entry{"key_filename": login.Key, "ssh_gateway_private_key": login.GatewayKey} {
		if path, ok := textOf(setting); ok && c.isNew(setting) {
			c.AddError(doctor.Error, doctor.SSHKey, setting.Pos, c.checkKey(name, path))
		}
	}
}

// checkKey judges a key by its envelope, since natron links no SSH library. It words what it finds as
// a deploy does, so that a master's check adds no second finding.
func (c checker) checkKey(setting, path string) error {
	if strings.Contains(path, "PRIVATE KEY") {
		return errors.New(setting + " holds a key where it should name the key's file")
	}
	path, text, err := readFile(c.Dir, path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the SSH key %s does not exist; set %s to a private key on the host that deploys", path, setting)
	} else if err != nil {
		return fmt.Errorf("the SSH key cannot be read: %w; set %s to a file that Natron's user may read", err, setting)
	}
	const openSSHWithoutCipher = "openssh-key-v1\x00\x00\x00\x00\x04none"
	text = bytes.TrimSpace(text)
	switch block, _ := pem.Decode(text); {
	case publicKey().Match(text):
		return fmt.Errorf("%s is a public key; set %s to its private half, usually the same name without .pub", path, setting)
	case block == nil || !strings.HasSuffix(block.Type, "PRIVATE KEY"):
		return fmt.Errorf("%s is not a private key in OpenSSH or PEM format; check %s", path, setting)
	case block.Type == "ENCRYPTED PRIVATE KEY", strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"),
		block.Type == "OPENSSH PRIVATE KEY" && !bytes.HasPrefix(block.Bytes, []byte(openSSHWithoutCipher)):
		return fmt.Errorf("the SSH key %s is encrypted with a passphrase; load it with ssh-add and set ssh_agent: True in place of %s", path, setting)
	}
	return nil
}

var publicKey = lazy.Regexp(`^((ssh|ecdsa|sk)-\S+ AAAA|-+ ?BEGIN [A-Z0-9 ]*PUBLIC KEY)`)

// readFile does not open a pipe or a device, which might never answer.
func readFile(dir, name string) (path string, text []byte, err error) {
	if path, err = settings.Path(dir, name); err != nil {
		return name, nil, err
	}
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > value.MaxFileSize) {
		err = fmt.Errorf("%s is not a regular file of at most 16 MiB", path)
	}
	if err != nil {
		return path, nil, err
	}
	read, err := plaintext.ReadFile(path)
	return path, []byte(read), err
}

func (c checker) checkDeployFiles(login loginSettings) {
	if name, ok := textOf(login.Script); ok && c.isNew(login.Script) {
		c.checkScript(name, login.Script.Pos)
	}
	if name, ok := textOf(login.UserData); ok && c.isNew(login.UserData) {
		if _, _, err := readFile(c.Dir, name); err != nil {
			c.Add(doctor.Error, doctor.DeployFile, login.UserData.Pos, "userdata_file: %v", err)
		}
	}
	for upload := range login.FileMap.All() {
		path, err := settings.Path(c.Dir, upload.KeyText())
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			c.Add(doctor.Error, doctor.DeployFile, upload.Pos, "file_map: %v", err)
		}
	}
}

func (c checker) checkScript(name string, pos value.Pos) {
	path, text, err := readFile(c.scriptFolder(), name)
	if errors.Is(err, fs.ErrNotExist) {
		if other, otherText, otherErr := readFile(c.scriptFolder(), name+".sh"); otherErr == nil {
			path, text, err = other, otherText, nil
		}
	}
	isStock, _ := regexp.MatchString(c.Catalogue.StockScript, filepath.Base(name))
	installsSalt, _ := regexp.Match(c.Catalogue.RunsBootstrap, text)
	switch skipped := "skipped the script " + name + ", which installs Salt; Natron installs its own minion"; {
	case isStock && errors.Is(err, fs.ErrNotExist):
		c.Add(doctor.OK, doctor.DeployFile, pos, "%s", skipped)
	case installsSalt:
		c.Add(doctor.Warning, doctor.DeployFile, pos, "%s", skipped)
	case err != nil:
		c.Add(doctor.Error, doctor.DeployFile, pos, "script: %v", err)
	// A script with neither of these is not rendered.
	case bytes.Contains(text, []byte("{{")) || bytes.Contains(text, []byte("{%")):
		_, err := new(jinja.Environment).Check(path, string(text))
		if malformed, ok := errors.AsType[*jinja.Error](err); ok {
			c.Add(doctor.Error, doctor.Syntax, malformed.Pos, "%s", malformed.Message)
		}
	}
}

package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/value/plaintext"
)

const maxKeyFileSize = 1 << 20

// LoadKey reads a private key in OpenSSH or PEM format. It never asks for a passphrase.
// Errors name the setting from which the path came.
func LoadKey(setting, path string) (ssh.Signer, error) {
	data, err := readKeyFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the SSH key %s does not exist; set %s to a private key on the host that deploys", path, setting)
	} else if err != nil {
		return nil, fmt.Errorf("the SSH key cannot be read: %w; set %s to a file that Natron's user may read", err, setting)
	}
	signer, err := ssh.ParsePrivateKey(data)
	var encrypted *ssh.PassphraseMissingError
	switch {
	case err == nil:
		return signer, nil
	case errors.As(err, &encrypted) || bytes.Contains(data, []byte("BEGIN ENCRYPTED PRIVATE KEY")):
		return nil, fmt.Errorf("the SSH key %s is encrypted with a passphrase; load it with ssh-add and set ssh_agent: True in place of %s", path, setting)
	case isPublicKey(data):
		return nil, fmt.Errorf("%s is a public key; set %s to its private half, usually the same name without .pub", path, setting)
	}
	return nil, fmt.Errorf("%s is not a private key in OpenSSH or PEM format (%w); check %s", path, err, setting)
}

func readKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFileSize))
	return bytes.TrimSpace([]byte(plaintext.Normalize(string(data)))), err
}

func isPublicKey(data []byte) bool {
	_, _, _, _, err := ssh.ParseAuthorizedKey(data)
	return err == nil || bytes.Contains(data, []byte("PUBLIC KEY"))
}

package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

const maxKeyFileSize = 1 << 20

// LoadKey reads a private key in OpenSSH or PEM format. It never asks for a passphrase.
// A leading ~ in the path is the home folder.
func LoadKey(path string) (ssh.Signer, error) {
	data, err := readKeyFile(expandHome(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the SSH key %s does not exist; set key_filename to a private key on the host that deploys", path)
	} else if err != nil {
		return nil, fmt.Errorf("the SSH key cannot be read: %w; set key_filename to a file that Natron's user may read", err)
	}
	signer, err := ssh.ParsePrivateKey(data)
	var encrypted *ssh.PassphraseMissingError
	switch {
	case err == nil:
		return signer, nil
	case errors.As(err, &encrypted) || bytes.Contains(data, []byte("BEGIN ENCRYPTED PRIVATE KEY")):
		return nil, fmt.Errorf("the SSH key %s is encrypted with a passphrase; load it with ssh-add and set ssh_agent: True in place of key_filename", path)
	case isPublicKey(data):
		return nil, fmt.Errorf("%s is a public key; set key_filename to its private half, usually the same name without .pub", path)
	}
	return nil, fmt.Errorf("%s is not a private key in OpenSSH or PEM format (%w); check key_filename", path, err)
}

func readKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFileSize))
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte(byteOrderMark))), err
}

func isPublicKey(data []byte) bool {
	_, _, _, _, err := ssh.ParseAuthorizedKey(data)
	return err == nil || bytes.Contains(data, []byte("PUBLIC KEY"))
}

func expandHome(path string) string {
	home, err := os.UserHomeDir()
	if err != nil || (path != "~" && !strings.HasPrefix(path, "~/")) {
		return path
	}
	return filepath.Join(home, path[1:])
}

package bus

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/google/renameio/v2"
)

// LocalCredentialFile is where, in its data folder, a master leaves the credential for its own host.
const LocalCredentialFile = "admin.cred"

const credentialFormat = 1

// Credential is everything that an operator needs to reach a master.
type Credential struct {
	Format    int       `json:"format"`
	Principal Principal `json:"principal"`
	// Address is HOST:PORT.
	Address string `json:"address"`
	CA      string `json:"ca"`
	Seed    string `json:"seed"`
}

// ReadCredential reads a credential file.
func ReadCredential(path string) (Credential, error) {
	var credential Credential
	text, err := os.ReadFile(path)
	if err != nil {
		return credential, err
	}
	if err := json.Unmarshal(text, &credential); err != nil {
		return credential, fmt.Errorf("%s is not a credential: %w", path, err)
	}
	if credential.Format != credentialFormat {
		return credential, fmt.Errorf("%s has format %d, and this version reads %d", path, credential.Format, credentialFormat)
	}
	return credential, nil
}

// Write replaces the file at path, which only its owner can read.
func (c Credential) Write(path string) error {
	c.Format = credentialFormat
	text, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o600, renameio.WithStaticPermissions(0o600))
}

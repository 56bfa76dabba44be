//go:build !minion

package bus

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/renameio/v2"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value/plaintext"
)

// LocalCredentialFile is where, in its data folder, a master leaves the credential for its own host.
const LocalCredentialFile = "admin.cred"

const credentialFormat = 1

// RequesterName is the connection name of a client that makes requests. Under any other name, a
// named credential connects as a plain subscriber to events.
const RequesterName = "natron client"

// PrincipalOf returns who holds a credential: its name, and from the name's second holder on a
// number too, as in ci#2. Subjects and jobs carry it, so no holder shares either with another.
func PrincipalOf(access *pb.Access) Principal {
	if earlier := len(access.GetFormerKeys()); earlier > 0 {
		return Principal(fmt.Sprintf("%s#%d", access.GetName(), earlier+1))
	}
	return Principal(access.GetName())
}

// Name returns the name of the principal's credential.
func (p Principal) Name() string {
	name, _, _ := strings.Cut(string(p), "#")
	return name
}

// Ended is the subject on which a principal hears that its credential has been revoked or has expired.
func (p Principal) Ended() string { return p.Inbox() + ".ended" }

// RoleName is watch, operate or admin.
func RoleName(role pb.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}

// Credential is everything that an operator needs to reach a master.
type Credential struct {
	Format    int       `json:"format"`
	Principal Principal `json:"principal"`
	// Address is HOST:PORT, or for a cluster several with commas.
	Address string `json:"address"`
	CA      string `json:"ca"`
	Seed    string `json:"seed"`
}

// ReadCredential reads a credential file.
func ReadCredential(path string) (Credential, error) {
	var credential Credential
	text, err := plaintext.ReadFile(path)
	if err != nil {
		return credential, err
	}
	if err := json.Unmarshal([]byte(text), &credential); err != nil {
		return credential, fmt.Errorf("%s is not a credential from `natron access issue`: %w", path, err)
	}
	if credential.Format != credentialFormat {
		return credential, fmt.Errorf("%s has format %d, and this version reads %d", path, credential.Format, credentialFormat)
	}
	if credential.Principal == "" || credential.Address == "" || credential.CA == "" || credential.Seed == "" {
		return credential, fmt.Errorf("%s lacks one of principal, address, ca and seed: copy it again, or have a new one issued", path)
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

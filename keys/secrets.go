package keys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nkeys"
	"golang.org/x/crypto/ssh"
)

// The files of the secrets folder.
const (
	caCertificateFile = "ca.pem"
	caKeyFile         = "ca.key"
	deployKeyFile     = "deploy_key"
	secretFile        = "installation.secret"
)

const secretSize = 32

// Secrets is the folder that masters and workers share out of band. Every other key of theirs
// derives from its installation secret.
type Secrets struct {
	CA *CA
	// DeployKey logs in to machines for which no SSH key is configured.
	DeployKey ssh.Signer
	secret    []byte
	files     map[string][]byte
}

// CreateSecrets fills a new folder.
func CreateSecrets(dir string) error {
	certificate, caKey, err := newCA()
	if err != nil {
		return err
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	deployKey, err := ssh.MarshalPrivateKey(private, "natron")
	if err != nil {
		return err
	}
	secret := make([]byte, secretSize)
	rand.Read(secret)
	return WriteSecrets(dir, map[string][]byte{
		caCertificateFile: certificate,
		caKeyFile:         caKey,
		deployKeyFile:     pem.EncodeToMemory(deployKey),
		secretFile:        fmt.Appendf(nil, "%x\n", secret),
	})
}

// WriteSecrets fills a new folder with the Files of some Secrets.
func WriteSecrets(dir string, files map[string][]byte) error {
	secrets, err := ParseSecrets(files)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	err = renameio.WriteFile(filepath.Join(dir, deployKeyFile+".pub"), ssh.MarshalAuthorizedKey(secrets.DeployKey.PublicKey()), 0o600)
	for _, name := range secretFiles() {
		err = errors.Join(err, renameio.WriteFile(filepath.Join(dir, name), files[name], 0o600))
	}
	return err
}

func secretFiles() []string { return []string{caCertificateFile, caKeyFile, deployKeyFile, secretFile} }

// LoadSecrets reads the folder, and fails if any part is missing or damaged.
func LoadSecrets(dir string) (_ *Secrets, err error) {
	files := map[string][]byte{}
	for _, name := range secretFiles() {
		if files[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	secrets, err := ParseSecrets(files)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return secrets, nil
}

// ParseSecrets is LoadSecrets for files in memory, by name.
func ParseSecrets(files map[string][]byte) (*Secrets, error) {
	pair, err := tls.X509KeyPair(files[caCertificateFile], files[caKeyFile])
	if err != nil {
		return nil, fmt.Errorf("the CA in %s and %s: %w", caCertificateFile, caKeyFile, err)
	}
	secrets := &Secrets{CA: &CA{pair: pair}, files: files}
	if secrets.DeployKey, err = ssh.ParsePrivateKey(files[deployKeyFile]); err != nil {
		return nil, fmt.Errorf("%s: %w", deployKeyFile, err)
	}
	if secrets.secret, err = hex.DecodeString(strings.TrimSpace(string(files[secretFile]))); err != nil || len(secrets.secret) != secretSize {
		return nil, errors.New(secretFile + " does not hold 64 hexadecimal digits")
	}
	return secrets, nil
}

// Files returns what the Secrets were read from, by name. It must not be changed.
func (s *Secrets) Files() map[string][]byte { return s.files }

// derive returns 32 secret bytes that serve one purpose. Purposes are part of the stored format.
func (s *Secrets) derive(purpose string) []byte {
	return must(hkdf.Expand(sha256.New, s.secret, "natron/"+purpose, secretSize))
}

// must is for calls that fail only on a wrong key size, which is a constant here.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// InstallationID names this installation in cloud tags and cursors. It is not secret.
func (s *Secrets) InstallationID() string { return hex.EncodeToString(s.derive("id")[:8]) }

// Issuer returns the key that signs admissions to the bus.
func (s *Secrets) Issuer() nkeys.KeyPair {
	return must(nkeys.FromRawSeed(nkeys.PrefixByteAccount, s.derive("bus/issuer")))
}

// MasterKey returns the key with which masters log in to one of the bus's accounts.
func (s *Secrets) MasterKey(account string) nkeys.KeyPair {
	return must(nkeys.FromRawSeed(nkeys.PrefixByteUser, s.derive("bus/master/"+account)))
}

// AdminKey returns the key of the operator on the master's own host.
func (s *Secrets) AdminKey() nkeys.KeyPair {
	return must(nkeys.FromRawSeed(nkeys.PrefixByteUser, s.derive("bus/admin")))
}

// HostKeys returns a machine's two SSH host keys: the one seeded through user data, which others
// may be able to read there, and the one that replaces it after the first login.
func (s *Secrets) HostKeys(createID string) (seeded, lasting ed25519.PrivateKey) {
	return ed25519.NewKeyFromSeed(s.derive("host/seeded/" + createID)), ed25519.NewKeyFromSeed(s.derive("host/lasting/" + createID))
}

// Seal encrypts data that must be stored for a while. It opens only under the same label.
func (s *Secrets) Seal(plain []byte, label string) []byte {
	return s.sealer().Seal(nil, nil, plain, []byte(label))
}

// Open reverses Seal.
func (s *Secrets) Open(sealed []byte, label string) ([]byte, error) {
	return s.sealer().Open(nil, nil, sealed, []byte(label))
}

func (s *Secrets) sealer() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(s.derive("seal")))))
}

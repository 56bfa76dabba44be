package keys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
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
}

// CreateSecrets fills a new folder.
func CreateSecrets(dir string) error {
	certificate, caKey, err := newCA()
	if err != nil {
		return err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	deployKey, err := ssh.MarshalPrivateKey(private, "natron")
	if err != nil {
		return err
	}
	deployPublic, err := ssh.NewPublicKey(public)
	if err != nil {
		return err
	}
	secret := make([]byte, secretSize)
	rand.Read(secret)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		caCertificateFile:      certificate,
		caKeyFile:              caKey,
		deployKeyFile:          pem.EncodeToMemory(deployKey),
		deployKeyFile + ".pub": ssh.MarshalAuthorizedKey(deployPublic),
		secretFile:             fmt.Appendf(nil, "%x\n", secret),
	} {
		if err := renameio.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// LoadSecrets reads the folder, and fails if any part is missing or damaged.
func LoadSecrets(dir string) (*Secrets, error) {
	ca, err := loadCA(filepath.Join(dir, caCertificateFile), filepath.Join(dir, caKeyFile))
	if err != nil {
		return nil, err
	}
	secrets := &Secrets{CA: ca}
	if secrets.DeployKey, err = load(filepath.Join(dir, deployKeyFile), ssh.ParsePrivateKey); err != nil {
		return nil, err
	}
	secrets.secret, err = load(filepath.Join(dir, secretFile), func(text []byte) ([]byte, error) {
		secret, err := hex.DecodeString(strings.TrimSpace(string(text)))
		if err != nil || len(secret) != secretSize {
			return nil, errors.New("it does not hold 64 hexadecimal digits")
		}
		return secret, nil
	})
	return secrets, err
}

func load[T any](path string, parse func([]byte) (T, error)) (parsed T, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(content); err != nil {
		return parsed, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}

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

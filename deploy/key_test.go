package deploy_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/plaintexttest"
)

func TestLoadKeySaysWhatAFileIs(t *testing.T) {
	home := t.TempDir()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := must(ssh.NewPublicKey(key.Public()))
	armour := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	openSSH := pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))
	for name, c := range map[string]struct {
		content []byte
		want    []string
	}{
		"openssh":         {content: openSSH},
		"windows":         {content: append([]byte("\uFEFF"), bytes.ReplaceAll(openSSH, []byte("\n"), []byte("\r\n"))...)},
		"utf-16":          {content: []byte(plaintexttest.Forms()["utf-16le"](string(openSSH)))},
		"sec1":            {content: armour("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)))},
		"pkcs8":           {content: armour("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))},
		"authorized":      {ssh.MarshalAuthorizedKey(public), []string{"is a public key", "key_filename"}},
		"pkix":            {armour("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public()))), []string{"is a public key"}},
		"passphrase":      {pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("secret")))), []string{"encrypted", "ssh_agent"}},
		"pkcs8-encrypted": {armour("ENCRYPTED PRIVATE KEY", []byte("opaque")), []string{"encrypted", "ssh_agent"}},
		"text":            {[]byte("hello"), []string{"not a private key"}},
	} {
		if err := os.WriteFile(filepath.Join(home, name), c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		signer, err := deploy.LoadKey("key_filename", home+"/"+name)
		if c.want != nil {
			expectError(t, err, nil, append(c.want, name)...)
		} else if err != nil || authorizedLine(signer.PublicKey()) != authorizedLine(public) {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, err := deploy.LoadKey("key_filename", home+"/missing")
	expectError(t, err, nil, "/missing does not exist")
	_, err = deploy.LoadKey("key_filename", home)
	expectError(t, err, nil, "is a directory")
}

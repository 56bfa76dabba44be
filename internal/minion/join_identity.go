package minion

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

const (
	// idFile is Salt's name for the note of an id that no setting gives. In the data folder, it also
	// marks a minion that registered itself.
	idFile  = "minion_id"
	saltDir = "/etc/salt"
)

func notedID(dir string) string {
	noted, _ := settings.NotedID(dir) // The folder may be Salt's, whose faults are no concern here.
	return noted
}

// idIn returns the id that a configuration folder names, if it names one. The folder may be Salt's,
// whose other settings and faults are no concern here.
func idIn(dir string) string {
	var file struct {
		ID     string `salt:"id"`
		Domain string `salt:"append_domain"`
	}
	if options, err := settings.Read(dir, "minion", "minion.d/*.conf"); err == nil {
		_ = value.Decode(options, &file)
	}
	if id := cmp.Or(file.ID, notedID(dir)); id != "" {
		return settings.AppendDomain(id, file.Domain)
	}
	return ""
}

func withID(configured settings.Minion, id string) settings.Minion {
	configured.ID, configured.Options = id, configured.Options.Clone()
	configured.Options.Set("id", value.String(id))
	return configured
}

// withNotedID keeps a minion that has no id set under the one that it registered with, whatever the
// host has been named since.
func withNotedID(configured settings.Minion) settings.Minion {
	if noted := notedID(configured.DataDir()); noted != "" && idIn(configured.Dir) == "" {
		return withID(configured, noted)
	}
	return configured
}

// firstID chooses a new minion's id: that of its own settings, else that of a Salt minion on the
// host, else the host's name.
func firstID(configured settings.Minion, saltDir string) string {
	return cmp.Or(idIn(configured.Dir), notedID(configured.DataDir()), idIn(saltDir), configured.ID)
}

// ensureKey returns the key in a file, which it makes if there is none.
func ensureKey(path string) (nkeys.KeyPair, error) {
	key, err := readKey(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if key, err = nkeys.CreateUser(); err != nil {
		return nil, err
	}
	seed, err := key.Seed()
	if err != nil {
		return nil, err
	}
	return key, install.WritePrivate(path, append(seed, '\n'))
}

func fingerprintOfKey(key nkeys.KeyPair) string {
	public, _ := key.PublicKey() // A key that was made or parsed has one.
	return bus.FingerprintOf(public).String()
}

func fingerprintOfCA(certificate []byte) bus.Fingerprint {
	block, _ := pem.Decode(certificate)
	return bus.FingerprintOf(cmp.Or(block, &pem.Block{}).Bytes)
}

func notAccepted(config Config) string {
	return fmt.Sprintf("has not accepted this minion's key. Check there that `natron key -f %[1]s` shows %[2]s, and run `natron key -a %[1]s`",
		config.Settings.ID, fingerprintOfKey(config.Key))
}

// fetchCA returns the CA that a master shows, as PEM. It breaks the handshake off, so that nothing
// is sent to a master that is not trusted yet.
func fetchCA(ctx context.Context, configured settings.Minion, master string) ([]byte, error) {
	var chain []*x509.Certificate
	_, err := dialMaster(ctx, configured, master, []nats.Option{nats.Secure(&tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: bus.MasterName, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain = state.PeerCertificates
			return errors.New("only the certificates were wanted")
		},
	})})
	if chain == nil {
		return nil, err
	}
	ca := chain[len(chain)-1]
	if chain[0].VerifyHostname(bus.MasterName) != nil || chain[0].CheckSignatureFrom(ca) != nil {
		return nil, errors.New("what answers there shows no Natron master's CA: check the address, and that the master is no older than this minion")
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}), nil
}

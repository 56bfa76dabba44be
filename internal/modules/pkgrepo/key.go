package pkgrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

type keySettings struct {
	KeyURL    string   `salt:"key_url"`
	KeyText   string   `salt:"key_text"`
	KeyIDs    []string `salt:"keyid"`
	KeyServer string   `salt:"keyserver"`
	// Global, if False, forbids trusting the key for every repository.
	Global        *bool `salt:"aptkey"`
	AllowInsecure *bool `salt:"allow_insecure_key"`
}

// trustedKeyring is where the key of a line without signed-by goes. Apt trusts it as it did apt-key's.
func trustedKeyring(line aptLine) string {
	name := line.uri
	if address, err := url.Parse(line.uri); err == nil {
		name = address.Host + address.Path // without any password
	}
	return "/etc/apt/trusted.gpg.d/natron-" + strings.Trim(slug(name), "-") + ".gpg"
}

func (k keySettings) check(line aptLine) error {
	switch {
	case k.KeyURL != "" && k.KeyText != "", k.KeyURL+k.KeyText != "" && len(k.KeyIDs) > 0:
		return errors.New("use only one of key_url, key_text and keyid")
	case len(k.KeyIDs) > 0 && k.KeyServer == "":
		return errors.New("keyid needs keyserver")
	case k.AllowInsecure != nil && !*k.AllowInsecure && strings.HasPrefix(k.KeyURL, "http:"):
		return errors.New("key_url uses http, and allow_insecure_key is False; use https")
	case k.Global != nil && !*k.Global && line.option("signed-by") == "":
		return errors.New("with aptkey: False, the line needs [signed-by=/etc/apt/keyrings/NAME.gpg]")
	}
	return nil
}

func (k keySettings) planKey(ctx context.Context, host *execution.Host, p *plan, line aptLine, archive ppa) error {
	given := k.KeyURL+k.KeyText != "" || len(k.KeyIDs) > 0
	if !given && archive == (ppa{}) {
		return nil
	}
	if err := k.check(line); err != nil {
		return err
	}
	path := cmp.Or(line.option("signed-by"), trustedKeyring(line))
	if !filepath.IsAbs(path) || strings.Contains(path, ",") {
		return errors.New("to install a key, signed-by must be the absolute path of one file")
	}
	text, _ := os.ReadFile(path) // a keyring that is missing or unreadable is replaced
	have, _ := parseKeys(text)
	if k.KeyURL+k.KeyText == "" && len(have) > 0 && len(missingIDs(have, k.KeyIDs)) == 0 {
		return nil
	}
	wanted, err := k.fetch(ctx, host, archive)
	if missing, ok := errors.AsType[*source.Missing](err); ok && missing.Local && host.Test {
		p.changes.Set("key", value.String(path))
		return nil
	} else if err != nil {
		return fmt.Errorf("getting the repository's key: %w", err)
	}
	// Other repositories may share the keyring, so other keys stay.
	merged := slices.Clone(have)
	for _, key := range wanted {
		if i := slices.IndexFunc(merged, func(old publicKey) bool { return old.fingerprints[0] == key.fingerprints[0] }); i >= 0 {
			merged[i] = key
		} else {
			merged = append(merged, key)
		}
	}
	armoured := filepath.Ext(path) == ".asc"
	if encoded := encodeKeys(merged, armoured); !bytes.Equal(encoded, encodeKeys(have, armoured)) || isArmoured(text) != armoured {
		p.changes.Set("key", value.String(path))
		p.edits = append(p.edits, edit{path, string(encoded)})
	}
	return nil
}

func missingIDs(keys []publicKey, ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return slices.ContainsFunc(keys, func(key publicKey) bool { return key.hasID(id) })
	})
}

func download(ctx context.Context, host *execution.Host, address string) ([]publicKey, error) {
	text, err := source.Unverified(address).Text(ctx, host)
	if err != nil {
		return nil, err
	}
	return parseKeys([]byte(text))
}

func (k keySettings) fetch(ctx context.Context, host *execution.Host, archive ppa) ([]publicKey, error) {
	switch {
	case k.KeyText != "":
		return parseKeys([]byte(k.KeyText))
	case k.KeyURL != "":
		return download(ctx, host, k.KeyURL)
	case len(k.KeyIDs) == 0:
		id, err := archive.keyID(ctx, host)
		if err != nil {
			return nil, err
		}
		k.KeyIDs, k.KeyServer = []string{id}, "keyserver.ubuntu.com"
	}
	var keys []publicKey
	for _, id := range k.KeyIDs {
		address, err := lookupURL(k.KeyServer, id)
		if err != nil {
			return nil, err
		}
		served, err := download(ctx, host, address)
		if err != nil {
			return nil, err
		}
		// Only the key that was asked for is trusted, whatever else the server sends.
		if served = slices.DeleteFunc(served, func(key publicKey) bool { return !key.hasID(id) }); len(served) != 1 {
			return nil, fmt.Errorf("%s has %d keys with the id %s; give the key's whole fingerprint", k.KeyServer, len(served), id)
		}
		keys = append(keys, served[0])
	}
	return keys, nil
}

// lookupURL asks in the HTTP Keyserver Protocol. A bare host name is asked over TLS.
func lookupURL(server, id string) (string, error) {
	if !strings.Contains(server, "://") {
		if strings.Contains(server, ":") {
			server = "hkp://" + server
		} else {
			server = "hkps://" + server
		}
	}
	address, err := url.Parse(server)
	if err != nil {
		return "", errors.New("keyserver must be a host name or an hkp://, hkps:// or http(s):// address")
	}
	if address.Scheme == "hkp" && address.Port() == "" {
		address.Host += ":11371"
	}
	address.Scheme = strings.Replace(address.Scheme, "hkp", "http", 1)
	address.Path = "/pks/lookup"
	address.RawQuery = url.Values{"op": {"get"}, "options": {"mr"}, "search": {"0x" + normalID(id)}}.Encode()
	return address.String(), nil
}

func (a ppa) keyID(ctx context.Context, host *execution.Host) (string, error) {
	text, err := source.Unverified("https://api.launchpad.net/devel/~"+a.owner+"/+archive/ubuntu/"+a.name).Text(ctx, host)
	if err != nil {
		return "", err
	}
	answer, _ := value.ParseJSON([]byte(text))
	if id, ok := value.Traverse(answer, "signing_key_fingerprint", ":"); ok && value.Truthy(id) {
		return value.Text(id), nil
	}
	return "", errors.New("the PPA has no signing key on Launchpad; set keyid and keyserver")
}

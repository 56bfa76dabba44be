package ssh

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

// hashedPrefix starts a name that is kept as a salt and a hash.
const hashedPrefix = "|1|"

type hostKey struct{ kind, key string }

// parseKnown reads a line of known_hosts. One with a marker, such as @revoked, is not for us to touch.
func parseKnown(line string) (names []string, key hostKey, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 3 || fields[0][0] == '#' || fields[0][0] == '@' {
		return nil, hostKey{}, false
	}
	return strings.Split(fields[0], ","), hostKey{fields[1], fields[2]}, true
}

func hashName(name string, salt []byte) string {
	sum := hmac.New(sha1.New, salt)
	sum.Write([]byte(name))
	return hashedPrefix + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(sum.Sum(nil))
}

type knownHost struct {
	Name   string `salt:"name"`
	User   string `salt:"user"`
	Config string `salt:"config"`
	Port   uint16 `salt:"port"`
}

// listedName is the host as ssh looks it up.
func (h knownHost) listedName() string {
	if h.Port == 0 || h.Port == 22 {
		return strings.ToLower(h.Name)
	}
	return fmt.Sprintf("[%s]:%d", strings.ToLower(h.Name), h.Port)
}

func (h knownHost) isNamed(listed string) bool {
	if hashed, ok := strings.CutPrefix(listed, hashedPrefix); ok {
		encoded, _, _ := strings.Cut(hashed, "|")
		salt, _ := base64.StdEncoding.DecodeString(encoded)
		return hashName(h.listedName(), salt) == listed
	}
	return strings.EqualFold(listed, h.listedName())
}

func (h knownHost) open(host *execution.Host) (keyFile, error) {
	if h.Name == "" || h.Name[0] == '-' || strings.ContainsAny(h.Name, " \t\r\n,#") {
		return keyFile{}, errors.New("the name must be one host name or address")
	}
	if h.User == "" {
		return openKeyFile(host, "", cmp.Or(h.Config, "/etc/ssh/ssh_known_hosts"))
	}
	return openKeyFile(host, h.User, cmp.Or(h.Config, ".ssh/known_hosts"))
}

// split takes out this host's keys that pick chooses. Other hosts on the same line keep theirs.
func (h knownHost) split(lines []string, pick func(hostKey) bool) (rest []string, taken []hostKey) {
	for _, line := range lines {
		if names, key, ok := parseKnown(line); ok && slices.ContainsFunc(names, h.isNamed) && pick(key) {
			taken = append(taken, key)
			if names = slices.DeleteFunc(names, h.isNamed); len(names) == 0 {
				continue
			}
			line = strings.Join(names, ",") + " " + strings.Join(strings.Fields(line)[1:], " ")
		}
		rest = append(rest, line)
	}
	return rest, taken
}

func anyKey(hostKey) bool { return true }

func keyChanges(old, current []hostKey) *value.Map {
	changes := value.NewMap()
	for i, keys := range [][]hostKey{old, current} {
		var shown value.Value = value.None{}
		if len(keys) > 0 {
			list := value.NewList()
			for _, key := range keys {
				item := value.NewMap()
				item.Set("enc", value.String(key.kind))
				item.Set("key", value.String(key.key))
				list.Items = append(list.Items, item)
			}
			shown = list
		}
		changes.Set([]string{"old", "new"}[i], shown)
	}
	return changes
}

type knownParameters struct {
	knownHost
	Fingerprint string `salt:"fingerprint"`
	HashType    string `salt:"fingerprint_hash_type"`
	Key         string `salt:"key"`
	Kind        string `salt:"enc"`
	HashNames   *bool  `salt:"hash_known_hosts"`
	Timeout     uint16 `salt:"timeout"`
}

// accepts reports whether a key is one that the state asks for.
func (p knownParameters) accepts(k hostKey) bool {
	switch {
	case p.Key != "":
		return k.key == p.Key
	case p.Fingerprint != "":
		return p.hasFingerprint(k)
	}
	return p.Kind == "" || k.kind == fullTypeName(p.Kind) || p.Kind == "ecdsa" && strings.HasPrefix(k.kind, "ecdsa-")
}

// hasFingerprint takes Salt's hex with colons, and OpenSSH's SHA256:BASE64.
func (p knownParameters) hasFingerprint(k hostKey) bool {
	text := strings.ReplaceAll(strings.TrimPrefix(p.Fingerprint, "MD5:"), ":", "")
	if raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(p.Fingerprint, "SHA256:"), "=")); err == nil && len(raw) == 32 {
		text = hex.EncodeToString(raw)
	}
	want, ok := digest.Parse(text)
	has, err := digest.Of(want.Algorithm, base64.NewDecoder(base64.StdEncoding, strings.NewReader(k.key)))
	return ok && err == nil && has == want && (p.HashType == "" || strings.EqualFold(p.HashType, want.Algorithm))
}

func knownPresent(ctx context.Context, host *execution.Host, p knownParameters) (execution.Outcome, error) {
	if p.Key = strings.TrimSpace(p.Key); p.Key != "" && p.Fingerprint != "" {
		return execution.Outcome{}, errors.New(`specify either "key" or "fingerprint", not both`)
	} else if p.Key != "" && (keyType(p.Key) == "" || strings.ContainsAny(p.Key, "\r\n")) {
		return execution.Outcome{}, errors.New("key must be a public key in base64, without its type")
	}
	file, err := p.open(host)
	if err != nil {
		return execution.Outcome{}, err
	}
	_, known := p.split(file.lines(), anyKey)
	if slices.ContainsFunc(known, p.accepts) {
		return execution.Outcome{Comment: p.Name + " already exists in " + file.path}, nil
	}
	if host.Test {
		changes := value.NewMap()
		changes.Set("new", value.String(p.listedName()))
		return execution.Outcome{Changes: changes, Comment: "Key for " + p.Name + " is set to be added"}, nil
	}
	keys, err := p.obtain(ctx)
	if err != nil {
		return execution.Outcome{}, err
	}
	lines, old := p.split(file.lines(), func(has hostKey) bool {
		return slices.ContainsFunc(keys, func(key hostKey) bool { return key.kind == has.kind })
	})
	for _, key := range keys {
		name := p.listedName()
		if execution.UnlessOff(p.HashNames) {
			salt := make([]byte, sha1.Size)
			rand.Read(salt)
			name = hashName(name, salt)
		}
		lines = append(lines, name+" "+key.kind+" "+key.key)
	}
	if err := file.save(lines, 0o644); err != nil {
		return execution.Outcome{}, err
	}
	return execution.Outcome{Changes: keyChanges(old, keys), Comment: p.Name + "'s key saved to " + file.path}, nil
}

// obtain returns the given key, or else those that the host offers and the state accepts.
func (p knownParameters) obtain(ctx context.Context) ([]hostKey, error) {
	if p.Key != "" {
		return []hostKey{{keyType(p.Key), p.Key}}, nil
	}
	offered, err := process.Output(ctx, "ssh-keyscan", "-T", strconv.Itoa(int(cmp.Or(p.Timeout, 5))), "-p", strconv.Itoa(int(cmp.Or(p.Port, 22))), p.Name)
	var keys []hostKey
	for _, line := range textfile.Lines(offered) {
		if _, key, ok := parseKnown(line); ok {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.Join(fmt.Errorf("unable to receive remote host keys from %s", p.listedName()), err)
	}
	if keys = slices.DeleteFunc(keys, func(key hostKey) bool { return !p.accepts(key) }); len(keys) == 0 {
		return nil, fmt.Errorf("none of the keys that %s offers has the given fingerprint or enc", p.listedName())
	}
	return keys, nil
}

func knownAbsent(_ context.Context, host *execution.Host, p knownHost) (execution.Outcome, error) {
	file, err := p.open(host)
	if err != nil {
		return execution.Outcome{}, err
	}
	lines, old := p.split(file.lines(), anyKey)
	if len(old) == 0 {
		return execution.Outcome{Comment: "Host is already absent"}, nil
	} else if host.Test {
		return execution.Outcome{Changes: keyChanges(old, nil), Comment: "Key for " + p.Name + " is set to be removed from " + file.path}, nil
	}
	return execution.Outcome{Changes: keyChanges(old, nil), Comment: p.Name + " removed from " + file.path}, file.save(lines, 0o644)
}

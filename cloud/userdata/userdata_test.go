package userdata

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/testenv"
)

func merge(text string) ([]byte, error) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	return Merge(Own{Text: []byte(text), From: "my.yaml"}, key, testenv.Must(ssh.NewPublicKey(key.Public())))
}

func TestUsersPartsComeFirstUnchangedAndOursAsksToBeAppended(t *testing.T) {
	const config, script = "#cloud-config\nruncmd: [echo é]\n", "#!/bin/sh\ntrue\n"
	for name, c := range map[string]struct {
		text  string
		parts []string
	}{
		"cloud-config":  {config, []string{config}},
		"saved on a PC": {"\ufeff\r\n#!/bin/sh\r\ntrue\r\n", []string{script}},
		"multipart": {"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/cloud-config\n\n" + config +
			"\n--b\nContent-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\nIyEvYmluL3NoCnRydWUK\n--b--\n", []string{config, script}},
	} {
		merged := testenv.Must(merge(c.text))
		if bytes.ContainsFunc(merged, func(r rune) bool { return r > 127 }) {
			t.Errorf("%s: not ASCII", name)
		}
		// Hidden from the check for a user's own host keys, ours can be read back too.
		parts := testenv.Must(split(bytes.ReplaceAll(merged, []byte("\nssh_keys:"), []byte("\nhost_keys:"))))
		if len(parts) != len(c.parts)+1 || parts[len(c.parts)].header.Get("Merge-Type") != mergeType {
			t.Fatalf("%s:\n%s", name, merged)
		}
		for i, want := range c.parts {
			if got := string(parts[i].body); got != want {
				t.Errorf("%s: part %d is %q", name, i, got)
			}
		}
	}
}

func TestUserDataThatWouldBreakThePinOrBeIgnoredIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"#cloud-config\nssh_keys:\n  rsa_private: x\n": "ssh_host_key_check: first-use",
		"runcmd: [true]\n": "start it with #cloud-config",
		"\x1f\x8b\x08":     "do not compress",
		"Content-Type: multipart/mixed; boundary=b\n\n--b\n\n#!/bin/sh": "EOF",
	} {
		_, err := merge(text)
		testenv.WantText(t, fmt.Sprint(err), "my.yaml", want)
	}
}

func FuzzMerge(f *testing.F) {
	f.Add("Content-Type: multipart/mixed; boundary=b\n\n--b\n\n#!/bin/sh\n--b--")
	f.Fuzz(func(t *testing.T, text string) {
		if merged, err := merge(text); err == nil && !bytes.Contains(merged, []byte("ed25519_private")) {
			t.Fatalf("the host key is missing from:\n%s", merged)
		}
	})
}

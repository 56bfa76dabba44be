// Package userdata joins a user's cloud-init user data with Natron's, which seeds the host key and
// the login key. A provider has one slot for both.
package userdata

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/value"
)

// mergeType makes Natron's part add to the user's lists. By default a later part replaces them, and
// placed first, Natron's own keys would be replaced whatever it asked.
const mergeType = "list(append)+dict(no_replace,recurse_list)+str()"

var (
	mimeDocument = regexp.MustCompile(`(?i)^(content-type|mime-version):`)
	setsHostKeys = regexp.MustCompile(`(?m)^["']?ssh_keys["']?\s*:`)
)

// Own is the user's user data, in any text form that cloud-init reads.
type Own struct {
	Text []byte
	// From names its file or setting, for errors.
	From string
}

// Merge returns user data that does all that the user's does, and installs the two keys.
func Merge(own Own, hostKey ed25519.PrivateKey, loginKey ssh.PublicKey) ([]byte, error) {
	ours, err := cloudConfig(hostKey, loginKey)
	if err != nil {
		return nil, err
	}
	// cloud-init knows a part by its first bytes, and a shell script fails on CRLF.
	text := bytes.ReplaceAll(bytes.TrimLeft(own.Text, "\ufeff \t\r\n"), []byte("\r\n"), []byte("\n"))
	if len(text) == 0 {
		return ours, nil
	}
	parts, err := split(text)
	if err != nil {
		return nil, fmt.Errorf("the user data in %s: %w", own.From, err)
	}
	var document bytes.Buffer
	writer := multipart.NewWriter(&document)
	fmt.Fprintf(&document, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", writer.Boundary())
	for _, p := range append(parts, part{textproto.MIMEHeader{"Content-Type": {"text/cloud-config"}, "Merge-Type": {mergeType}}, ours}) {
		// Python's mail parser, which cloud-init uses, garbles bytes outside ASCII.
		if bytes.ContainsFunc(p.body, func(r rune) bool { return r > 127 }) {
			p.header.Set("Content-Transfer-Encoding", "base64")
			p.body = base64.StdEncoding.AppendEncode(nil, p.body)
		}
		body, err := writer.CreatePart(p.header)
		if err != nil {
			return nil, err
		}
		_, _ = body.Write(p.body) // A bytes.Buffer takes everything.
	}
	err = writer.Close()
	return document.Bytes(), err
}

func cloudConfig(hostKey ed25519.PrivateKey, loginKey ssh.PublicKey) ([]byte, error) {
	private, err := ssh.MarshalPrivateKey(hostKey, "")
	if err != nil {
		return nil, err
	}
	public, err := ssh.NewPublicKey(hostKey.Public())
	if err != nil {
		return nil, err
	}
	line := func(key ssh.PublicKey) value.String {
		return value.String(bytes.TrimSpace(ssh.MarshalAuthorizedKey(key)))
	}
	hostKeys, config := value.NewMap(), value.NewMap()
	hostKeys.Set("ed25519_private", value.String(pem.EncodeToMemory(private)))
	hostKeys.Set("ed25519_public", line(public))
	config.Set("ssh_keys", hostKeys)
	config.Set("ssh_authorized_keys", value.NewList(line(loginKey)))
	return append([]byte("#cloud-config\n"), value.EncodeYAML(config)...), nil
}

type part struct {
	header textproto.MIMEHeader
	body   []byte
}

// split returns the parts of user data, decoded.
func split(text []byte) ([]part, error) {
	if mimeDocument.Match(text) {
		reader := bufio.NewReader(bytes.NewReader(text))
		header, err := textproto.NewReader(reader).ReadMIMEHeader()
		if err != nil {
			return nil, err
		}
		return walk(header, reader)
	}
	if text[0] != '#' {
		return nil, errors.New("cloud-init would ignore it: start it with #cloud-config or #!, and do not compress it")
	}
	// For text/plain, cloud-init goes by the first line.
	return walk(textproto.MIMEHeader{"Content-Type": {"text/plain"}}, bytes.NewReader(text))
}

func walk(header textproto.MIMEHeader, body io.Reader) ([]part, error) {
	kind, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if strings.HasPrefix(kind, "multipart/") {
		var parts []part
		for reader := multipart.NewReader(body, parameters["boundary"]); ; {
			next, err := reader.NextPart()
			if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the document is cut short.
				return parts, nil
			}
			if err != nil {
				return nil, err
			}
			inner, err := walk(next.Header, next)
			if err != nil {
				return nil, err
			}
			parts = append(parts, inner...)
		}
	}
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	header.Del("Content-Transfer-Encoding")
	content, err := io.ReadAll(body)
	if err == nil && !bytes.HasPrefix(content, []byte("#!")) && setsHostKeys.Match(content) {
		err = errors.New("it sets ssh_keys, which would replace the host key that Natron seeds: remove that, or set ssh_host_key_check: first-use")
	}
	return []part{{header, content}}, err
}

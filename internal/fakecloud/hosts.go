package fakecloud

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

// Hosts makes each server a real host of a kind, which admits exactly the keys that the API and the
// user data gave. ARM servers are always Busybox hosts. A CloudInit host gets the user data as it
// was sent; for the others, its host key and authorized keys are applied here.
//
// The test needs testhost.Main in TestMain, and testhost.Need.
func Hosts(kind testhost.Kind) BootFunc {
	return func(spec Spec) (Guest, string, error) {
		options := testhost.Options{Kind: kind, Arch: spec.Arch, Hostname: spec.Name, AuthorizedKeys: append([]string{}, spec.Keys...)}
		if spec.Arch != "amd64" {
			options.Kind = testhost.Busybox
		}
		if options.Kind == testhost.CloudInit {
			// Debian's own cloud-init turns root away, where these providers' images let it in.
			options.UserData, options.Setup = spec.UserData, "echo 'disable_root: false' >/etc/cloud/cloud.cfg.d/90_provider.cfg"
		} else if err := applyUserData(&options, spec.UserData); err != nil {
			return nil, "", err
		}
		host, err := testhost.Launch(options)
		if err != nil {
			return nil, "", err
		}
		if spec.Dead {
			host.Stop()
		}
		return host, host.Addr, nil
	}
}

func applyUserData(options *testhost.Options, userData []byte) error {
	configs, err := cloudConfigs(userData)
	if err != nil {
		return err
	}
	var keys []string
	for _, text := range configs {
		var config struct {
			HostKeys map[string]string `salt:"ssh_keys"`
			Keys     []string          `salt:"ssh_authorized_keys"`
			Merging  value.Value       `salt:"merge_how,merge_type"`
		}
		parsed, err := value.ParseYAML("user data", text.body)
		settings, _ := parsed.(*value.Map)
		if err = errors.Join(err, value.Decode(settings, &config)); err != nil {
			return err
		}
		if key := config.HostKeys["ed25519_private"]; key != "" {
			options.HostKey = []byte(key)
		}
		// A later part replaces the list of an earlier one, unless it asks to append.
		if appends := strings.Contains(text.merging, "append") || config.Merging != nil; config.Keys != nil && !appends {
			keys = nil
		}
		keys = append(keys, config.Keys...)
	}
	options.AuthorizedKeys = append(options.AuthorizedKeys, keys...)
	return nil
}

type cloudConfig struct {
	body    []byte
	merging string
}

// cloudConfigs returns the cloud-config in user data: the whole of it, or some of its MIME parts.
func cloudConfigs(userData []byte) ([]cloudConfig, error) {
	if bytes.HasPrefix(userData, []byte("#cloud-config")) {
		return []cloudConfig{{body: userData}}, nil
	}
	var boundary string
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	if err == nil {
		_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
		boundary = parameters["boundary"]
	}
	if boundary == "" {
		return nil, nil
	}
	var configs []cloudConfig
	for parts := multipart.NewReader(message.Body, boundary); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return configs, nil
		} else if err != nil {
			return nil, err
		}
		var content io.Reader = part
		if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
			content = base64.NewDecoder(base64.StdEncoding, part)
		}
		body, err := io.ReadAll(content)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(part.Header.Get("Content-Type"), "text/cloud-config") || bytes.HasPrefix(body, []byte("#cloud-config")) {
			configs = append(configs, cloudConfig{body, part.Header.Get("Merge-Type") + part.Header.Get("X-Merge-Type")})
		}
	}
}

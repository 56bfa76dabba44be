package cloud

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// holdsSecret errs on the side of yes: a setting withheld for nothing is only read again from its file.
func holdsSecret(setting value.Entry) bool {
	if setting.Key != nil {
		name := strings.ToLower(setting.KeyText())
		if slices.Contains([]string{"key", "userdata", "script_env"}, name) {
			return true
		}
		// These go with a vCenter's password, and change while its machines live.
		if slices.Contains([]string{"url", "protocol", "port", "user", "verify_ssl", "ca_file", "ssl_thumbprint"}, name) {
			return true
		}
		if text, _ := setting.Text(); strings.HasSuffix(name, "proxy") && strings.Contains(text, "@") {
			return true
		}
		for _, word := range []string{"password", "passphrase", "secret", "token", "credential", "access_key", "api_key", "apikey"} {
			if strings.Contains(name, word) {
				return true
			}
		}
	}
	switch inner := setting.Value.(type) {
	case value.String:
		return strings.Contains(string(inner), "PRIVATE KEY-----")
	case *value.List:
		return slices.ContainsFunc(inner.Items, func(item value.Value) bool { return holdsSecret(value.Entry{Value: item}) })
	case *value.Map:
		return slices.ContainsFunc(inner.Entries(), holdsSecret)
	}
	return false
}

const maskedSecret = value.String("(secret)")

// WithoutSecrets returns settings as a plan shows them, with "(secret)" for each password and the like.
func WithoutSecrets(settings *value.Map) *value.Map {
	shown := value.NewMap()
	for setting := range settings.All() {
		if inner, nested := setting.Value.(*value.Map); nested && !holdsSecret(value.Entry{Key: setting.Key}) {
			setting.Value = WithoutSecrets(inner)
		} else if holdsSecret(setting) {
			setting = value.Entry{Key: setting.Key, Value: maskedSecret, Pos: setting.Pos}
		}
		shown.SetEntry(setting)
	}
	return shown
}

func plannedSettings(settings *value.Map) *value.Map {
	shown := WithoutSecrets(settings)
	if id, set := shown.Entry(awsKeyID); set {
		shown.SetEntry(value.Entry{Key: id.Key, Value: maskedSecret, Pos: id.Pos})
	}
	return shown
}

// secretTexts returns the secret values in a setting, which is all of them below a secret name.
func secretTexts(setting value.Entry, secret bool) (texts []string) {
	secret = secret || holdsSecret(value.Entry{Key: setting.Key})
	switch inner := setting.Value.(type) {
	case *value.Map:
		for entry := range inner.All() {
			texts = append(texts, secretTexts(entry, secret)...)
		}
	case *value.List:
		for _, item := range inner.Items {
			texts = append(texts, secretTexts(value.Entry{Value: item}, secret)...)
		}
	default:
		if text, _ := setting.Text(); secret || holdsSecret(setting) {
			texts = append(texts, text)
		}
	}
	return texts
}

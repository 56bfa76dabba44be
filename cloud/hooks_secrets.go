package cloud

import (
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/value"
)

// shortestSecret keeps values such as "1" and "yes" from blanking out half of an error.
const shortestSecret = 6

// runHook runs a command of the user's. The error quotes its last output, and goes into events that watchers see.
func (d *deployment) runHook(ctx context.Context, command deploy.Command) error {
	output, err := d.host.Run(ctx, command)
	if err == nil {
		return nil
	}
	secrets := secretTexts(value.Entry{Value: d.machine.Settings}, false)
	for _, argument := range d.hooks.scriptArgs {
		_, assigned, _ := strings.Cut(argument, "=")
		secrets = append(secrets, argument, assigned)
	}
	return redacted{err, redact(err.Error(), output, secrets)}
}

// redacted is an error with another text.
type redacted struct {
	cause error
	text  string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }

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

// redact blanks the secrets in a text that quotes the end of output. A quote has its lines joined
// and its spaces evened out, and may start in the middle of a secret.
func redact(text, output string, secrets []string) string {
	even := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	output = even(output)
	var tails []string
	for line := range strings.Lines(strings.Join(secrets, "\n")) {
		if line = even(line); strings.Contains(output, line) {
			for length := shortestSecret; length <= min(len(line), len(text)); length++ {
				tails = append(tails, line[len(line)-length:])
			}
		}
	}
	// The longest goes first, or a secret inside another would leave the rest of that one showing.
	slices.SortFunc(tails, func(a, b string) int { return len(b) - len(a) })
	for _, tail := range tails {
		text = strings.ReplaceAll(text, tail, "***")
	}
	return text
}

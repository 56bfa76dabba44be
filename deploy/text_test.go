package deploy

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestCommandLineMeansTheSameToCshAndFish(t *testing.T) {
	program := shellProgram(probeScript())
	if at := strings.IndexAny(program, "'\\!\n"); at >= 0 {
		t.Errorf("inside single quotes, not every login shell leaves %q alone", program[at])
	}
}

func TestQuotedOutputIsOneShortLineWithoutSecrets(t *testing.T) {
	secrets := []string{"pass", "long password"}
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(append(secrets, "\n", "\r\n", "\x1b[2J", "\xff", strings.Repeat("é", 700))), rapid.String()))
		got := quote(strings.Join(pieces.Draw(t, "output"), ""), secrets...)
		if len(got) > quotedBytes+len("...") || strings.Contains(got, "pass") || strings.Contains(got, "long ***word") || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAScriptsSecretsAreBlankedOutHoweverItSpacesThem(t *testing.T) {
	command := Command{Secrets: []string{"a long  token-secret", "22"}, Env: map[string]string{"A": "first line\nsecond line"}}
	got := quote("a long\ttoken-secret\nport 22\n+ second line\n", command.secrets()...)
	if want := "*** | port 22 | + ***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

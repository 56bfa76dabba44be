package minion

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestTokenIsReadAlikeFromAnyEditorsFile(t *testing.T) {
	token := bus.JoinToken{CA: bus.FingerprintOf("a master")}
	path := filepath.Join(t.TempDir(), "token")
	forms := plaintexttest.Forms()
	forms["bare"] = strings.TrimSpace
	for form, save := range forms {
		text := save("\n \t" + token.Text() + " \n\n")
		testenv.Must(0, os.WriteFile(path, []byte(text), 0o600))
		for _, source := range []string{path, "-"} {
			if got, err := readToken(source, strings.NewReader(text), time.Minute); got != token || err != nil {
				t.Errorf("%q from %s: %v", form, source, err)
			}
		}
	}
}

func TestJoinRefusesBadInputBeforeItTouchesTheHost(t *testing.T) {
	token := bus.JoinToken{}.Text()
	silent, writer := io.Pipe()
	defer writer.Close()
	for _, c := range []struct {
		args  string
		stdin io.Reader
		code  int
		text  string
	}{
		{"--master 127.0.0.1:1 " + token, nil, 64, "standard input"},
		{"--master 127.0.0.1:1 --token=" + token, nil, 64, "standard input"},
		{"", nil, 64, "--master"},
		{"--master nats://127.0.0.1", nil, 64, "HOST:PORT"},
		{"--master 127.0.0.1:1", strings.NewReader(""), 1, "no token"},
		{"--master 127.0.0.1:1 --timeout 10ms", silent, 1, "no token"},
		{"--master 127.0.0.1:1", strings.NewReader(token[:60]), 1, "cut short"},
		{"--master 127.0.0.1:1", strings.NewReader(strings.Repeat("x", 1<<20)), 1, "not a join token"},
		{"--master 127.0.0.1:1 --token-file " + t.TempDir() + "/none", nil, 1, "no such file"},
	} {
		var said bytes.Buffer
		if code := JoinCommand(strings.Fields(c.args), c.stdin, &said, &said); code != c.code || strings.Contains(said.String(), token[:40]) {
			t.Errorf("%s: exit code %d: %s", c.args, code, &said)
		}
		testenv.WantText(t, said.String(), c.text)
	}
}

func TestHostThatMovesFromSaltKeepsItsID(t *testing.T) {
	folder := func(name, text string) string {
		dir := t.TempDir()
		testenv.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return dir
	}
	for _, c := range []struct{ own, saltFile, saltText, want string }{
		{"", "minion_id", "web1.example.com\n", "web1.example.com"},
		{"", "minion", "id: web1\nappend_domain: lan\nmastre: typo\n", "web1.lan"},
		{"id: mine", "minion_id", "web1", "mine"},
		{"", "minion", "master: salt", testenv.Must(os.Hostname())},
	} {
		configured := testenv.Must(settings.LoadMinion(folder("minion", "root_dir: .\n"+c.own)))
		if got := firstID(configured, folder(c.saltFile, c.saltText)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

package cli_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestAFailedCreateSaysItsCauseOnceToAPersonAndKeepsItsFieldForAProgram(t *testing.T) {
	const cause = "the zone is full"
	stub := &stubcloud.Cloud{Before: func(_ context.Context, _, machine string) error {
		if machine == "bad" {
			return errors.New(cause)
		}
		return nil
	}}
	m := mastertest.Start(t, map[string]string{
		"cloud.providers": "stub: {driver: stub, token: secret, deploy: False, wait_for_ip_interval: 0.02}\n",
		"cloud.profiles":  "box: {provider: stub, size: small}\n",
	}, stub.Kind("stub"))
	create := func(words ...string) string {
		var out, said bytes.Buffer
		code := cli.Main(t.Context(), append([]string{"natron", "cloud", "-c", m.Settings.Dir, "-p", "box", "bad"}, words...), cli.Streams{Out: &out, Err: &said})
		if code != 1 || strings.Count(said.String(), cause) != 1 {
			t.Errorf("%v exited with %d, and said:\n%s", words, code, &said)
		}
		return out.String()
	}
	if out := create(); out != "" {
		t.Errorf("with nothing made, it printed:\n%s", out)
	}
	if out := create("good"); strings.Contains(out, cause) || !strings.Contains(out, "good:") {
		t.Errorf("with one of two made, it printed:\n%s", out)
	}
	testenv.WantText(t, create("--out=json"), `"Error": "failed while`, cause)
	file := filepath.Join(t.TempDir(), "results")
	create("--out-file", file)
	testenv.WantText(t, string(testenv.Must(os.ReadFile(file))), "Error:", cause)
}

package cli_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestAFailedCreateSaysItsCauseAtTheEndAndAmongSeveralAlsoAtOnce(t *testing.T) {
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
	for times, names := range map[int][]string{1: {"bad"}, 2: {"bad", "good"}} {
		var out, said bytes.Buffer
		code := cli.Main(t.Context(), append([]string{"natron", "cloud", "-c", m.Settings.Dir, "-p", "box"}, names...), cli.Streams{Out: &out, Err: &said})
		if code != 1 || strings.Count(said.String(), cause) != times {
			t.Errorf("%v exited with %d, and said:\n%s", names, code, &said)
		}
		testenv.WantText(t, out.String(), "Error:", cause)
	}
}

package statecases

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/natron-fleet/natron/value"
)

// Local returns a Caller for `natron-minion call --local`. Main runs that command, as call.Main does.
func Local(main func(args []string, stdout, stderr io.Writer) int) Caller {
	return func(_ context.Context, c Case, function string, words []string) (value.Value, int, error) {
		dir, err := os.MkdirTemp("", "natron-minion-")
		if err != nil {
			return nil, 0, err
		}
		defer os.RemoveAll(dir)
		config := value.NewMap()
		config.Set("id", value.String(c.ID))
		config.Set("root_dir", value.String(dir))
		config.Set("grains", c.Grains)
		config.Branch("file_roots").Set("base", value.String(c.States))
		config.Branch("pillar_roots").Set("base", value.String(c.Pillar))
		if err := os.WriteFile(filepath.Join(dir, "minion"), value.EncodeYAML(config), 0o600); err != nil {
			return nil, 0, err
		}
		var stdout, stderr bytes.Buffer
		code := main(append([]string{"-c", dir, "--local", "--retcode-passthrough", "--out", "json", function}, words...), &stdout, &stderr)
		result, ok := mapping(stdout.Bytes()).Get("local")
		if !ok {
			return nil, code, fmt.Errorf("exit code %d and no result: %s%s", code, &stdout, &stderr)
		}
		return result, code, nil
	}
}

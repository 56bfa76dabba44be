package state

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// pythonGrains notices when a run asks for a grain that Salt would get from the tree's _grains,
// where a default would otherwise take its place. It goes by the names that those files quote.
type pythonGrains struct {
	files []execution.File
	texts []string
	asked error
}

// watch has the host's grains report what they lack, and its templates fail for it.
func (p *pythonGrains) watch(ctx context.Context, host *execution.Host) error {
	if len(p.files) == 0 {
		return nil
	}
	paths, err := host.Files.Fetch(ctx, host.Env, p.files...)
	if err != nil {
		return err
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		p.texts = append(p.texts, strings.ReplaceAll(string(text), `"`, "'"))
	}
	grains, render := host.Grains, host.Render
	host.Grains = func() *value.Map {
		watched := grains()
		watched.OnMiss(p.missed)
		return watched
	}
	host.Render = func(ctx context.Context, host *execution.Host, name, text string, vars *value.Map) (string, error) {
		p.asked = nil
		rendered, err := render(ctx, host, name, text, vars)
		if p.asked != nil {
			return "", p.asked
		}
		return rendered, err
	}
	return nil
}

func (p *pythonGrains) missed(key value.Value) {
	name, named := key.(value.String)
	for i, text := range p.texts {
		if named && p.asked == nil && strings.Contains(text, "'"+string(name)+"'") {
			p.asked = fmt.Errorf("the grain '%s' would come from salt://%s, and Natron runs no Python; set it in the machine's profile or with `natron key --grains`, or remove that file",
				name, p.files[i].Path)
		}
	}
}

package render

import (
	"context"
	"slices"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

func staticJob(ctx context.Context, options *value.Map, name string) *job {
	host := bareHost(nil, nil)
	host.Options = options
	return newJob(ctx, host, name, nil)
}

// Renderers returns the pipeline of an SLS under the options of a master or a minion, or refuses it.
func Renderers(ctx context.Context, options *value.Map, name, text string) ([]string, error) {
	steps, _, err := staticJob(ctx, options, name).pipelineOf(text, "")
	return steps, err
}

// JinjaOptions returns how those options set Jinja up, for SLS files or for other templates.
func JinjaOptions(ctx context.Context, options *value.Map, forSLS bool) (jinja.Options, error) {
	setting := "jinja_env"
	if forSLS {
		setting = "jinja_sls_env"
	}
	_, env, err := staticJob(ctx, options, "").environment(setting)
	if err != nil {
		return jinja.Options{}, err
	}
	return env.Options, nil
}

// CheckSyntax reads an SLS under the options of a master or a minion, and runs nothing. It can check
// the YAML only of a file that has no Jinja in it.
func CheckSyntax(ctx context.Context, options *value.Map, name, text string) error {
	j := staticJob(ctx, options, name)
	j.sources[j.name] = text
	return j.explain(j.checkSyntax(text))
}

func (j *job) checkSyntax(text string) error {
	steps, text, err := j.pipelineOf(text, "")
	if err != nil {
		return err
	}
	if slices.Contains(steps, "jinja") {
		_, env, err := j.environment("jinja_sls_env")
		if err != nil {
			return err
		}
		if isPlain, err := env.Check(j.name, text); err != nil || !isPlain {
			return err
		}
	}
	if format := steps[len(steps)-1]; format != "jinja" {
		_, err = j.parse(format, page{text: text})
	}
	return err
}

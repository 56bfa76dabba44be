package top

import "github.com/natron-fleet/natron/value"

// CompileRule reads one target of a top file, with its items, under the environment env.
func CompileRule(env string, written value.Entry, environments []string, nodegroups *value.Map) (Rule, error) {
	return (&reader{environments: environments, nodegroups: nodegroups}).compileRule(env, written)
}

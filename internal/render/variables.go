package render

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// jobOpts is a job's own copy of the options.
type jobOpts struct{ *value.Map }

// Opts returns what Salt calls opts: the settings file, and those of Salt's defaults that states
// commonly read. It adds no key, credential or address to what the file says.
func Opts(host *execution.Host) *value.Map {
	kept := execution.Remembered[jobOpts](host.Memo)
	if kept.Map == nil {
		kept.Map = defaultOpts(host)
		kept.Update(host.Options, false)
		kept.Set("id", value.String(host.ID))
	}
	kept.Set("test", value.Bool(host.Test))
	return kept.Map
}

func defaultOpts(host *execution.Host) *value.Map {
	program, client := "salt-minion", "remote"
	if host.Master == nil {
		program, client = "salt-call", "local"
	}
	opts := value.NewMap()
	for _, pair := range [][2]string{
		{"__cli", program}, {"__role", "minion"}, {"file_client", client}, {"renderer", "jinja|yaml"}, {"hash_type", "sha256"},
		{"config_dir", host.ConfigDir}, {"conf_file", filepath.Join(host.ConfigDir, "minion")}, {"cachedir", host.DataDir},
	} {
		opts.Set(pair[0], value.String(pair[1]))
	}
	opts.Set("saltenv", value.None{})
	opts.Set("pillarenv", value.None{})
	return opts
}

// locationVariables tell a template where it is. Jinja itself adds tplfile, tpldir and tpldot.
func (j *job) locationVariables() *value.Map {
	folder := strings.TrimSuffix(strings.TrimSuffix(j.name, path.Base(j.name)), "/")
	sls := ""
	if strings.HasSuffix(j.name, ".sls") {
		sls = slsName(j.name)
	}
	dotted := strings.ReplaceAll(folder, "/", ".")
	vars := value.NewMap()
	for _, pair := range [][2]string{
		{"saltenv", j.env}, {"sls", sls}, {"slspath", folder}, {"slsdotpath", dotted},
		{"slscolonpath", strings.ReplaceAll(folder, "/", ":")}, {"sls_path", strings.ReplaceAll(folder, "/", "_")},
		{"tplpath", j.name},
	} {
		vars.Set(pair[0], value.String(pair[1]))
	}
	return vars
}

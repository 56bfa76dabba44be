package cp

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

func TestFunctionsListAndCopyTheServersFiles(t *testing.T) {
	host := executiontest.New(t, executiontest.Options{
		Files:   map[string]string{"top.sls": "", "web/init.sls": "", "web/tls.sls": "", "web/files/page": "{{ x }}"},
		Grains:  "role: web",
		Modules: []func() execution.Module{Module},
	})
	host.Render = render.Template
	fill := strings.NewReplacer("$R", t.TempDir())
	for _, c := range [][2]string{
		{"list_states", "['top', 'web', 'web.tls']"}, {"list_master prefix=web/f", "['web/files/page']"}, {"list_master_dirs", "['web', 'web/files']"},
		{"get_file salt://{{grains.role}}/files/page $R/new/ makedirs=True template=jinja", "$R/new/page"}, {"get_file_str $R/new/page", "{{ x }}"},
		{"get_template salt://web/files/page $R/out x=1", "$R/out"}, {"get_url file://$R/out dest=None", "1"},
		{"get_dir salt://web/files $R", "['$R/files/page']"}, {"cache_file salt://none", "False"},
		{"hash_file salt://top.sls", "{'hsum': 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', 'hash_type': 'sha256'}"},
	} {
		words := strings.Fields(fill.Replace(c[0]))
		if got, err := executiontest.Call(t, host, "cp."+words[0], words[1:]...); err != nil || value.Text(got) != fill.Replace(c[1]) {
			t.Errorf("%s: got %v, %v; want %s", c[0], got, err, c[1])
		}
	}
}

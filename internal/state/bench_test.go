package state_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules/grains"
	"github.com/natron-fleet/natron/internal/modules/pillar"
	"github.com/natron-fleet/natron/internal/modules/state"
	"github.com/natron-fleet/natron/internal/modules/test"
	"github.com/natron-fleet/natron/internal/render"
)

// formulas is a tree of files that each import one map and declare ten states.
func formulas(count int) map[string]string {
	var defaults, top strings.Builder
	files := map[string]string{"map.jinja": `{% import_yaml 'defaults.yaml' as defaults %}
{% set os = salt['grains.filter_by']({'Debian': {'root': '/etc'}, 'RedHat': {'root': '/opt'}}) %}
{% set app = salt['pillar.get']('app', defaults, merge=True) %}`}
	for i := range 20 {
		fmt.Fprintf(&defaults, "part%d:\n  user: app\n  port: %d\n  flags: [a, b]\n", i, 8000+i)
	}
	top.WriteString("base:\n  '*':\n")
	for i := range count {
		fmt.Fprintf(&top, "    - f%d\n", i)
		files[fmt.Sprintf("f%d/init.sls", i)] = `{% from 'map.jinja' import app, os with context %}
{% for i in range(10) %}{% set part = app['part' ~ i] %}
{{ sls }}-{{ i }}:
  test.nop:
    - name: {{ os.root }}/{{ sls }}/{{ i }}.conf
    - user: {{ part.user }}
    - mode: 0644
    - context: {{ part | json }}
{% if i %}
    - require:
      - test: {{ sls }}-{{ i - 1 }}
{% endif %}
{% endfor %}`
	}
	files["defaults.yaml"], files["top.sls"] = defaults.String(), top.String()
	return files
}

func BenchmarkLargeTree(b *testing.B) {
	for _, files := range []int{100, 1000} {
		for _, function := range []string{"state.show_lowstate", "state.apply"} {
			b.Run(fmt.Sprintf("%s/%d", function, 10*files), func(b *testing.B) {
				host := executiontest.New(b, executiontest.Options{
					Files: formulas(files), Grains: "{os_family: Debian}", Pillar: "{app: {part1: {user: web}}}",
					Modules: []func() execution.Module{state.Module, test.Module, grains.Module, pillar.Module},
				})
				host.Render = render.Template
				b.ReportAllocs()
				for b.Loop() {
					host.Memo = new(execution.Memo)
					if result, err := host.Call(b.Context(), function, nil, nil); err != nil || result.Retcode != 0 {
						b.Fatal(result.Value, err)
					}
				}
			})
		}
	}
}

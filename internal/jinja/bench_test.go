package jinja_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/jinja"
)

func benchmark(b *testing.B, templates ...string) {
	env, vars := caseEnvironment(b)
	for name, cache := range map[string]*jinja.Cache{"parsing": nil, "cached": {}} {
		b.Run(name, func(b *testing.B) {
			env.Cache = cache
			b.ReportAllocs()
			for b.Loop() {
				for _, template := range templates {
					if _, _, err := env.RenderLines(b.Context(), "main", template, vars); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

func BenchmarkSixtySmallFiles(b *testing.B) {
	var templates []string
	for i := range 60 {
		templates = append(templates, fmt.Sprintf(`# file %d on {{ grains.id }}
port = {{ pillar.get('port', 80) }}
{%% for user in pillar.users|sort(attribute='name') -%%}
allow {{ user.name|lower }} {{ user.shell.path }}{%% if user.get('admin') %%} admin{%% endif %%}
{%% endfor %%}`, i))
	}
	benchmark(b, templates...)
}

const oneState = `
file-{{ i }}:
  file.managed:
    - name: /srv/{{ pillar.site.name }}/{{ '%04d' % i }}.conf
    - context: {{ {'port': pillar.port + i}|json }}
`

func BenchmarkThousandStatesInALoop(b *testing.B) {
	benchmark(b, "{% for i in range(1000) %}"+oneState+"{% endfor %}")
}

func BenchmarkThousandStatesWrittenOut(b *testing.B) {
	benchmark(b, "{% set i = 1 %}"+strings.Repeat(oneState, 1000))
}

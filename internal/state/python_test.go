package state_test

import "testing"

func TestWhatWouldComeFromPythonIsRefusedOnlyWhenUsed(t *testing.T) {
	for sls, want := range map[string]string{
		"a: {test.nop: [name: \"{{ grains.get('rack', 1) }}\"]}":                                   "the grain 'rack' would come from salt://_grains/site.py",
		"{% if 'rack' in grains %}a: test.nop{% endif %}":                                          "salt://_grains/site.py",
		"a: {cmd.run: [template: jinja, name: \"echo {{ '{{' }} grains.get('rack') {{ '}}' }}\"]}": "salt://_grains/site.py",
		"a: {test.nop: [name: \"{{ grains.get('other', 1) }}\"]}":                                  "'result': True",
		"a: {{ salt['site.dc']() }}":                                                               "salt://_modules/site_mod.py",
		"a: {{ salt.site.dc() }}":                                                                  "salt://_modules/site_mod.py",
		"a: probe.plain":                                                                           "salt://_states/probe.py",
	} {
		host := newHost(t, map[string]string{
			"main.sls": sls, "_grains/site.py": "def site():\n    return {\"rack\": 4}\n", "_modules/site_mod.py": "", "_states/probe.py": "",
		})
		apply(t, host, "main").mustMention(t, want)
	}
}

package bench

import (
	"fmt"
	"testing"

	"github.com/natron-fleet/natron/internal/modules/pillar"
	"github.com/natron-fleet/natron/value"
)

// pillarTree has a top file and ten SLS files of 40 values. Half of those render differently for each minion.
func pillarTree() map[string]string {
	files := map[string]string{
		"master":         "pillar_roots: {base: [$DIR/pillar]}\n",
		"pillar/top.sls": "base:\n  '*': [common.*]\n  'G@kernel:Linux and m*': [own.*]\n",
	}
	for i := range 5 {
		for folder, owner := range map[string]string{"common": "all", "own": "{{ grains['id'] }}"} {
			files[fmt.Sprintf("pillar/%s/%d.sls", folder, i)] = fmt.Sprintf(`%s%d:
{%% for n in range(10) %%}
  service{{ n }}:
    owner: %s
    port: {{ 8000 + n }}
    paths: [/srv/{{ n }}, /var/log/{{ n }}]
{%% endfor %%}
`, folder, i, owner)
		}
	}
	return files
}

func measurePillars(b *testing.B, r *report) {
	f := startFleet(b, pillarTree())
	f.modules = append(f.modules, pillar.Module)
	for _, size := range []int{100, 1000} {
		f.grow(size)
		var pinging, asking times
		for range 5 {
			var answers value.Value
			recordJob(b, f.Master, &pinging, size, "True", "test.ping")
			asking.record(func() {
				answers = f.Run("exec", "--out=json", "--static", "*", "pillar.get", "own4:service9:owner").Field()
			})
			checkOwnNames(b, answers, size)
		}
		what := fmt.Sprintf("Pillar for %d simulated at once", size)
		r.add(timed(what, asking).beside("test.ping", pinging, asking, 0))
		r.add(row{what: what + ", peak RSS", natron: fmt.Sprintf("master %.0f MiB", peakMiB(f.Pid()))})
	}
}

func checkOwnNames(b *testing.B, answers value.Value, want int) {
	b.Helper()
	byMinion, _ := answers.(*value.Map)
	for answer := range byMinion.All() {
		if answer.Value != answer.Key {
			b.Fatalf("%s got the pillar of %s", answer.KeyText(), value.Text(answer.Value))
		}
	}
	if byMinion.Len() != want {
		b.Fatalf("%d of %d minions answered", byMinion.Len(), want)
	}
}

package runner_test

import (
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestGrainsPillarAndMineAreReadWhileTheirMinionIsAway(t *testing.T) {
	r := newRig(t, map[string]string{
		"pillar/top.sls": "base: {'role:web': [match: grain, web], db1: [broken]}", "pillar/web.sls": "who: {{ grains.id }}", "pillar/broken.sls": "{% if %}",
	}, "web1", "db1")
	testenv.Must(r.Client.AssignGrains(t.Context(), "web1", value.MapOf(value.Pair("role", value.String("web")))))
	r.run(0, "mine.update", "web1", "mine_functions={greeting: [{mine_function: test.echo}, hello]}")
	r.disconnect("web1")

	grains := r.run(0, "cache.grains", "role:web", "tgt_type=grain")
	grains.want("web1/role", "web")
	grains.want("web1/kernel", "Linux")
	r.run(0, "cache.mine", "[web1, ghost]").want("", "{'web1': {'greeting': 'hello'}}")
	r.run(0, "cache.mine", "nobody*").want("", "{}")
	r.runAs(t.Context(), r.operator(), 0, call("pillar.show_pillar", "web1")).want("", "{'who': 'web1'}")
	pillars := r.run(1, "cache.pillar", "*")
	pillars.want("web1/who", "web1")
	testenv.WantText(t, pillars.at("db1/_errors"), "broken.sls")
	testenv.WantText(t, r.run(1, "pillar.show_pillar", "ghost").at(""), "no accepted minion")
	for _, runner := range []string{"cache.grains", "mine.update"} {
		testenv.WantText(t, r.run(1, runner).at(""), "needs a target")
	}
}

package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/target"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// mineRules is what the master's settings say about minions that read the mine.
type mineRules struct {
	// grants is Salt's mine_get. Nil lets every minion read every name.
	grants []mineGrant
	// pillarKeys is the top-level keys of the pillar by which a minion may choose others.
	pillarKeys []string
}

// mineGrant lets some minions read some names. Both are regular expressions.
type mineGrant struct {
	minions *target.Target
	names   []*target.Target
}

func readMineRules(options *value.Map) (mineRules, error) {
	var settings struct {
		Grants     *value.Map `salt:"mine_get"`
		PillarKeys []string   `salt:"mine_pillar_targets"`
	}
	if err := value.Decode(options, &settings); err != nil {
		return mineRules{}, err
	}
	rules := mineRules{pillarKeys: settings.PillarKeys}
	if settings.Grants != nil {
		rules.grants = []mineGrant{}
	}
	for grant := range settings.Grants.All() {
		var patterns []*target.Target
		for _, pattern := range append([]value.Entry{{Value: value.String(grant.KeyText())}}, grant.Items()...) {
			text, _ := pattern.Text()
			compiled, err := target.Compile("pcre", text, target.Options{})
			if err != nil {
				return mineRules{}, value.Errorf(grant.Pos, "mine_get takes a list of regular expressions under each regular expression for ids: %v", err)
			}
			patterns = append(patterns, compiled)
		}
		rules.grants = append(rules.grants, mineGrant{patterns[0], patterns[1:]})
	}
	return rules, nil
}

// granted returns those of the names that a minion may read.
func (r mineRules) granted(id string, names []string) []string {
	if r.grants == nil {
		return names
	}
	matches := func(pattern *target.Target, text string) bool {
		matched, err := pattern.Match(target.Minion{ID: text})
		return matched && err == nil
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(r.grants, func(grant mineGrant) bool {
			return matches(grant.minions, id) && slices.ContainsFunc(grant.names, func(pattern *target.Target) bool { return matches(pattern, name) })
		})
	})
}

// pillarWord is a word of a compound target that looks at pillar: I@ or J@, with any delimiter before the @.
var pillarWord = regexp.MustCompile(`(?s)^[IJ](.?)@(.*)`)

// checkPillarTarget refuses a target on pillar keys that the master has not opened. Who matches
// would tell a minion what the others' pillars hold. Nodegroups are the master's own words.
func (r mineRules) checkPillarTarget(query *pb.MineQuery) error {
	var asked []string
	ask := func(path, delimiter string) {
		key, _, _ := strings.Cut(path, cmp.Or(delimiter, ":"))
		asked = append(asked, key)
	}
	if strings.HasPrefix(query.GetTargetType(), "pillar") {
		ask(query.GetTarget(), query.GetDelimiter())
	} else if query.GetTargetType() == "compound" {
		for word := range strings.FieldsSeq(query.GetTarget()) {
			if parts := pillarWord.FindStringSubmatch(word); parts != nil {
				ask(parts[2], parts[1])
			}
		}
	}
	for _, key := range asked {
		if !slices.Contains(r.pillarKeys, key) {
			return fmt.Errorf("a target on the pillar key %.100q would tell this minion about the others' pillars; "+
				"if the key holds no secret, list it under mine_pillar_targets on the master, or else target by grain or nodegroup", key)
		}
	}
	return nil
}

// compileReaders reads an item's allow_tgt.
func (f *Fleet) compileReaders(item *pb.MineItem) (*target.Target, error) {
	compiled, err := target.Compile(item.GetAllowTargetType(), item.GetAllowTarget(), target.Options{Nodegroups: f.config.Settings.Nodegroups})
	if err == nil && compiled.UsesPillar() {
		err = errors.New("it cannot go by pillar; use ids, or grains that the master has assigned")
	}
	if err != nil {
		return nil, fmt.Errorf("allow_tgt: %w", err)
	}
	return compiled, nil
}

package pillar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/internal/top"
	"github.com/natron-fleet/natron/value"
)

// ClaimError says that a minion's pillar would depend on grains for which there is only its own word.
type ClaimError struct {
	Minion string
	Grains []string
	// Pos is the top file's rule, or the template.
	Pos value.Pos
}

func (e *ClaimError) Error() string {
	quoted := make([]string, len(e.Grains))
	for i, name := range e.Grains {
		quoted[i] = fmt.Sprintf("%.100q", name)
	}
	return value.Errorf(e.Pos, "the pillar of %s depends on the grain %s, for which the master has only the minion's word; "+
		"assign it in the machine's profile or map, with `natron key --grains`, or with `natron exec %[1]s grains.setval NAME VALUE`; "+
		"or set `trust_minion_grains: True` on the master, which lets any minion claim another's pillar",
		e.Minion, strings.Join(quoted, ", ")).Error()
}

// identity is a minion's grains, with what the master believes kept apart from what it is told.
type identity struct {
	id      string
	trusted *value.Map
	// doubted holds the reported grains that trusted does not bear out.
	doubted *value.Map
}

func identify(minion Minion, trustClaims bool) identity {
	who := identity{id: minion.ID, trusted: pick(minion.Reported, grains.IsFact), doubted: value.NewMap()}
	for _, fact := range who.trusted.Entries() {
		if !isPlain(fact.Value) {
			who.trusted.Remove(fact.Key)
		}
	}
	who.trusted.Update(pick(minion.Enrolled, grains.IsHostName), false)
	who.trusted.Update(minion.Assigned, false)
	for _, claim := range minion.Reported.View() {
		if held, ok := who.trusted.Lookup(claim.Key); claim.KeyText() != "id" && (!ok || !value.Equal(held, claim.Value)) {
			who.doubted.SetEntry(claim)
		}
	}
	if trustClaims {
		who.trusted.Update(who.doubted, false)
		who.doubted = nil
	}
	who.trusted.Set("id", value.String(minion.ID))
	return who
}

// isPlain reports whether a value could pass for a fact. Templates paste facts into YAML and into
// paths, where a line break or a .. would reach files that are meant for other minions.
func isPlain(v value.Value) bool {
	switch v := v.(type) {
	case value.String:
		return !slices.Contains(strings.Split(string(v), "/"), "..") && !strings.ContainsFunc(string(v), func(r rune) bool { return !unicode.IsGraphic(r) })
	case *value.List:
		return !slices.ContainsFunc(v.Items, func(item value.Value) bool { return !isPlain(item) })
	case *value.Map:
		return !slices.ContainsFunc(v.Entries(), func(e value.Entry) bool { return !isPlain(e.Key) || !isPlain(e.Value) })
	}
	return true
}

func pick(from *value.Map, wanted func(name string) bool) *value.Map {
	picked := value.NewMap()
	for _, e := range from.View() {
		if wanted(e.KeyText()) {
			e.Value = value.Clone(e.Value)
			picked.SetEntry(e)
		}
	}
	return picked
}

// Matches decides a target for a minion as a pillar's top file would, by the grains that the master believes.
func Matches(compiled *target.Target, minion Minion, trustMinionGrains bool) (bool, error) {
	matched, err := identify(minion, trustMinionGrains).matches(top.Rule{Target: compiled})
	if claim, ok := errors.AsType[*ClaimError](err); ok {
		return false, fmt.Errorf("the master has only the minion's word for the grain %.100q; assign it with `natron key --grains`", claim.Grains[0])
	}
	return matched, err
}

// matches goes by the trusted grains. It fails if the rule would match on a claim, or if a claim to
// which the master has no answer would keep it from matching, as in `not G@role:db`.
func (who identity) matches(rule top.Rule) (bool, error) {
	matched, err := rule.Matches(target.Minion{ID: who.id, Grains: who.trusted})
	used := rule.Target.Grains()
	if err != nil || len(used) == 0 || who.doubted.Len() == 0 {
		return matched, err
	}
	claims := pick(who.doubted, func(name string) bool { return slices.Contains(used, name) || slices.Contains(used, "*") })
	if claims.Len() == 0 {
		return matched, nil
	}
	views := []*value.Map{value.Merge(claims, who.trusted)}
	if !matched {
		views = append(views, value.Merge(who.trusted, claims))
	}
	for _, view := range views {
		if claimed, err := rule.Matches(target.Minion{ID: who.id, Grains: view}); err != nil {
			return false, err
		} else if claimed != matched {
			refusal := &ClaimError{Minion: who.id, Pos: rule.Pos}
			for _, claim := range claims.View() {
				note(&refusal.Grains, claim.KeyText())
			}
			return false, refusal
		}
	}
	return matched, nil
}

// readings names the grains that only the minion claims, and that templates would have seen.
type readings struct {
	// asked for by name, or passed over in a read of the whole mapping
	asked, passed []string
}

// watched returns a copy of the trusted grains for templates, which notes in read what it withholds.
// Functions and Jinja both end at this map, so no way to read a grain goes unseen.
func (who identity) watched(read *readings) *value.Map {
	copied := who.trusted.Clone()
	read.watch(copied, who.doubted, "")
	return copied
}

func (r *readings) watch(held, claimed *value.Map, prefix string) {
	withheld := value.NewMap()
	for _, claim := range claimed.View() {
		found, isHeld := held.Lookup(claim.Key)
		innerHeld, isMap := found.(*value.Map)
		if innerClaimed, ok := claim.Value.(*value.Map); ok && isMap {
			r.watch(innerHeld, innerClaimed, prefix+claim.KeyText()+":")
		} else if !isHeld {
			withheld.SetEntry(claim)
		}
	}
	if withheld.Len() == 0 {
		return
	}
	held.OnMiss(func(key value.Value) {
		if key == nil {
			for _, claim := range withheld.View() {
				note(&r.passed, prefix+claim.KeyText())
			}
		} else if _, ok := withheld.Lookup(key); ok {
			note(&r.asked, prefix+value.Text(key))
		}
	})
}

// note keeps few names, since a minion can claim any number.
func note(names *[]string, name string) {
	if len(*names) < 10 && !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

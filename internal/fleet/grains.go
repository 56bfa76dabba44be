package fleet

import "github.com/natron-fleet/natron/value"

// Grains returns those that the master has assigned to an accepted minion, and those that it last
// reported. It asks the minion nothing.
func (f *Fleet) Grains(id string) (assigned, reported *value.Map, accepted bool) {
	key := f.config.Keys.Get(id)
	if key == nil {
		return nil, nil, false
	}
	return value.MapFromProto(key.GetGrains()), f.reportedGrains(key), true
}

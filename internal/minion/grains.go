package minion

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// ownSettings returns the settings with the custom grains that the minion's files last held.
func (l *link) ownSettings() settings.Minion {
	own := l.config.Settings
	if reread := l.reread.Load(); reread != nil {
		own.Grains = reread
	}
	return own
}

func (l *link) reportedGrains() *value.Map {
	if l.config.Grains != nil {
		return l.config.Grains
	}
	current, err := grains.Load(l.ownSettings())
	if err != nil {
		// Each job will fail with this. The minion must stay reachable to say so.
		l.config.Log.Error("reporting only some grains", zap.Error(err))
	}
	return current()
}

// jobSettings lays the grains that the master has assigned over the minion's own, as targets do.
func (l *link) jobSettings() settings.Minion {
	all := l.ownSettings()
	if assigned := value.MapFromProto(l.welcome.Load().GetOptions()).Branch("grains"); assigned.Len() > 0 {
		all.Grains = all.Grains.Clone()
		for _, grain := range assigned.View() {
			all.Grains.SetEntry(grain)
		}
	}
	return all
}

// refreshGrains reads the files again, trades grains with the master, and returns the custom ones.
func (l *link) refreshGrains(ctx context.Context) (*value.Map, error) {
	if l.config.ReadGrains != nil {
		custom, err := l.config.ReadGrains()
		if err != nil {
			return nil, err
		}
		l.reread.Store(custom)
	}
	// If this fails, the next connection makes up for it.
	_ = l.hello(ctx, &pb.Hello{})
	return l.jobSettings().Grains, nil
}

// startsWithFreshGrains picks the jobs that are worth a refresh. Those that change grains are not
// among them: the master has made their change to its own already, and they would find it done.
func startsWithFreshGrains(function string) bool {
	module, name, _ := strings.Cut(function, ".")
	if module == "grains" {
		return slices.Contains([]string{"get", "fetch", "item", "items", "ls", "has_value", "equals"}, name)
	}
	return slices.Contains([]string{"state", "pillar", "config", "match"}, module)
}

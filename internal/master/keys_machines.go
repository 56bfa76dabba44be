package master

import (
	"context"
	"sync"
	"time"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// aliasAge spares a crowd of new minions from each reading every record.
const aliasAge = 2 * time.Second

// machineNames finds the machine that a minion's id belongs to.
type machineNames struct {
	records *cloud.Records

	mu sync.Mutex
	// aliases holds the names of machines by their minions' ids, which minion.id and append_domain change.
	aliases map[string]string
	read    time.Time
}

func (m *machineNames) find(ctx context.Context, id string) (keys.Machine, error) {
	record, err := m.records.Load(ctx, id)
	if err == nil && !record.Exists() {
		var name string
		if name, err = m.alias(ctx, id); name != "" {
			record, err = m.records.Load(ctx, name)
		}
	}
	switch {
	case err != nil || !record.Exists():
		return keys.NoMachine, err
	case record.GetPhase() == pb.Phase_PHASE_CREATED || record.GetPhase() == pb.Phase_PHASE_ADOPTED:
		return keys.Finished, nil
	}
	return keys.Unfinished, nil
}

func (m *machineNames) alias(ctx context.Context, id string) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.read) < aliasAge {
		return m.aliases[id], nil
	}
	all, err := m.records.All(ctx)
	if err != nil {
		return "", err
	}
	m.aliases, m.read = map[string]string{}, time.Now()
	for name, record := range all {
		minionID := record.GetMinionId()
		if minionID == "" {
			// Settings that cannot be read give no minion either.
			planned, _ := config.MinionOf(config.Machine{Name: name, Settings: value.MapFromProto(record.GetSpec().GetSettings())})
			minionID = planned.ID
		}
		if minionID != name {
			m.aliases[minionID] = name
		}
	}
	return m.aliases[id], nil
}

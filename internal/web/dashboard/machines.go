package dashboard

import (
	"cmp"
	"context"
	"slices"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
)

// loadedSingly is the most records that are quicker to read one by one.
const loadedSingly = 500

// machineRow has only fields that lifecycle events also have, so the watch role may see it whole.
type machineRow struct {
	Name     string      `json:"id"`
	State    string      `json:"state"`
	Provider string      `json:"provider"`
	Driver   string      `json:"driver"`
	Profile  string      `json:"profile,omitempty"`
	Zone     string      `json:"zone,omitempty"`
	Size     string      `json:"size,omitempty"`
	Arch     string      `json:"arch,omitempty"`
	Address  string      `json:"address,omitempty"`
	Minion   string      `json:"minion,omitempty"`
	At       int64       `json:"at,omitempty"`
	Failure  *failureRow `json:"failure,omitempty"`
}

// machines mirrors the records. An event only says which of them to read again.
type machines struct {
	*table[machineRow]
	records  *cloud.Records
	pattern  bus.Pattern
	stale    map[string]bool
	allStale bool
}

func newMachines(records *cloud.Records, pattern bus.Pattern) *machines {
	return &machines{table: newTable[machineRow](0), records: records, pattern: pattern, stale: map[string]bool{}, allStale: true}
}

// seesWholeLife reports whether a pattern has every phase of a machine. With any less, the record
// would give away a phase that the pattern hides.
func seesWholeLife(pattern bus.Pattern, name string) bool {
	return pattern.Match(bus.CloudTopic(name, "*").Tag())
}

func (m *machines) take(event *pb.Event) {
	if name := event.GetCloud().GetName(); name != "" && seesWholeLife(m.pattern, name) {
		m.stale[name] = true
	}
}

func (m *machines) refresh(ctx context.Context) error {
	defer clear(m.stale)
	if m.allStale || len(m.stale) > loadedSingly {
		return m.readAll(ctx)
	}
	for name := range m.stale {
		switch record, err := m.records.Load(ctx, name); {
		case err != nil:
			return err
		case record.Exists():
			m.put(name, machineOf(record.Machine))
		default:
			m.drop(name)
		}
	}
	return nil
}

func (m *machines) readAll(ctx context.Context) error {
	records, err := m.records.All(ctx)
	if err != nil {
		return err
	}
	rows := map[string]*machineRow{}
	for name, record := range records {
		if seesWholeLife(m.pattern, name) {
			rows[name] = machineOf(record.Machine)
		}
	}
	m.replace(rows)
	m.allStale = false
	return nil
}

func machineOf(machine *pb.Machine) *machineRow {
	spec, plan, instance := machine.GetSpec(), machine.GetPlan(), machine.GetInstance()
	row := &machineRow{
		Name: spec.GetName(), State: bus.PhaseName(machine.GetPhase()), Provider: spec.GetProvider(), Driver: spec.GetDriver(), Profile: spec.GetProfile(),
		Zone: cmp.Or(instance.GetZone(), plan.GetZone()), Size: cmp.Or(instance.GetSize(), plan.GetSize()), Arch: cmp.Or(instance.GetArch(), plan.GetArch()),
		Address: cmp.Or(slices.Concat(instance.GetPublicIps(), instance.GetPrivateIps())...), Minion: machine.GetMinionId(),
		At: machine.GetOperation().GetStarted().AsTime().UnixMilli(), Failure: failureOf(spec.GetName(), machine.GetFailure()),
	}
	// Providers spell one CPU in several ways.
	if cpu, err := arch.Parse(row.Arch); err == nil {
		row.Arch = string(cpu)
	}
	return row
}

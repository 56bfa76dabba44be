package schedule

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	editsFile   = "schedule"
	editsFormat = 1
)

// Edits is what has been done to a minion's schedule by functions and states. It goes over the
// schedule of the configuration, and that over the pillar's.
type Edits struct {
	// Jobs has the definition of each job that was added, and None for one that was deleted.
	Jobs *value.Map
	// Switches says whether a job is enabled and, under the key enabled, whether the schedule is.
	Switches *value.Map
}

// LoadEdits reads the edits in a minion's data folder.
func LoadEdits(dataDir string) (Edits, error) {
	path := filepath.Join(dataDir, editsFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Edits{value.NewMap(), value.NewMap()}, nil
	} else if err != nil {
		return Edits{}, err
	}
	var wire pb.Map
	err = proto.Unmarshal(data, &wire)
	stored := value.MapFromProto(&wire)
	if format, _ := stored.Get("format"); err != nil || format != value.Int(editsFormat) {
		return Edits{}, fmt.Errorf("%s is damaged, or from a newer minion; upgrade, or remove it and add its jobs again", path)
	}
	return Edits{stored.Branch("jobs"), stored.Branch("switches")}, nil
}

// Save replaces the edits in a minion's data folder. The arguments of a job may be secret.
func (e Edits) Save(dataDir string) error {
	stored := value.NewMap()
	stored.Set("format", value.Int(editsFormat))
	stored.Set("jobs", e.Jobs)
	stored.Set("switches", e.Switches)
	data, err := proto.Marshal(value.MapToProto(stored))
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dataDir, editsFile), data, 0o600)
}

// In returns the schedule that a configuration or a pillar holds, which may be nil.
func In(settings *value.Map) (*value.Map, error) {
	setting, ok := settings.Entry(Setting)
	schedule, isMapping := setting.Value.(*value.Map)
	if ok && !isMapping && value.Truthy(setting.Value) {
		return nil, value.Errorf(setting.Pos, "schedule must be a mapping from each job's name to its settings")
	}
	return schedule, nil
}

// Over returns the schedule that results from several, where each job replaces an earlier one of its name.
func (e Edits) Over(schedules ...*value.Map) *value.Map {
	whole := value.NewMap()
	for _, schedule := range schedules {
		for _, entry := range schedule.Clone().View() {
			whole.SetEntry(entry)
		}
	}
	for _, job := range e.Jobs.Clone().View() {
		if whole.SetEntry(job); job.Value == (value.None{}) {
			whole.Remove(job.Key)
		}
	}
	for _, toggle := range e.Switches.View() {
		found, _ := whole.Lookup(toggle.Key)
		if job, ok := found.(*value.Map); ok {
			job.Set("enabled", toggle.Value)
		} else if toggle.KeyText() == "enabled" {
			whole.SetEntry(toggle)
		}
	}
	return whole
}

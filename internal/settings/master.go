package settings

import (
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/natron-fleet/natron/value"
)

// DefaultBusPort is the port that a master listens on and a minion dials, unless told otherwise.
const DefaultBusPort = 4222

// Master is what the file master and the folder master.d say.
type Master struct {
	// Dir is the configuration folder.
	Dir     string
	RootDir string
	// Interface is the address to listen on. Empty means all of them.
	Interface string `salt:"interface"`
	// BusPort is the port to listen on. Zero means any free one.
	BusPort int `salt:"bus_port"`
	// Advertise is the HOST or HOST:PORT that minions dial, if it is set.
	Advertise string `salt:"advertise"`
	// BusURLs has the HOST:PORT of each node of a cluster. With none, the master runs its own bus.
	BusURLs []string `salt:"bus_urls"`
	// WorkerProviders, unless it is nil, lists the only providers that this host's worker takes on a cluster.
	WorkerProviders []string `salt:"worker_providers"`
	// KeepJobs is how long jobs and their returns are stored. Zero means as long as there is room.
	KeepJobs time.Duration
	Trees
	// TrustMinionGrains lets what a minion says of itself choose its pillar.
	TrustMinionGrains bool `salt:"trust_minion_grains"`
	// Options is the whole file.
	Options *value.Map
	// LogLevel is one of the names that the function LogLevel returns.
	LogLevel string
	// Warnings are about the files, each with its position.
	Warnings []string
}

// DataDir is the folder that holds the master's keys and streams.
func (m Master) DataDir() string { return filepath.Join(m.RootDir, "var/lib/natron") }

// LoadMaster reads the master's settings from the configuration folder dir.
func LoadMaster(dir string) (Master, error) {
	p, err := loadProgram(dir, "master")
	if err != nil {
		return Master{}, err
	}
	master := Master{Dir: dir, RootDir: p.RootDir, BusPort: DefaultBusPort, LogLevel: p.LogLevel, Options: p.settings, Warnings: p.warnings}
	if err := value.Decode(p.settings, &master); err != nil {
		return Master{}, err
	}
	if master.Trees, err = DecodeTrees(dir, p.settings); err != nil {
		return Master{}, err
	}
	if master.KeepJobs, err = decodeKeepJobs(p.settings); err != nil {
		return Master{}, err
	}
	for i, url := range master.BusURLs {
		if master.BusURLs[i], err = BusAddress(url); err != nil {
			return Master{}, value.Errorf(p.settings.Pos("bus_urls"), "bus_urls: %v", err)
		}
	}
	master.Interface = strings.Trim(master.Interface, "[] ")
	if master.BusPort < 0 || master.BusPort > math.MaxUint16 {
		return Master{}, value.Errorf(p.settings.Pos("bus_port"), "bus_port must be between 0 and 65535")
	}
	if master.Advertise != "" {
		if _, err := HostPort(master.Advertise, DefaultBusPort); err != nil {
			return Master{}, value.Errorf(p.settings.Pos("advertise"), "advertise: %v", err)
		}
	}
	return master, nil
}

// decodeKeepJobs reads keep_jobs_seconds, or the older keep_jobs, which is in hours.
func decodeKeepJobs(settings *value.Map) (time.Duration, error) {
	file := struct {
		Hours   float64 `salt:"keep_jobs"`
		Seconds float64 `salt:"keep_jobs_seconds"`
	}{Hours: 24}
	if err := value.Decode(settings, &file); err != nil {
		return 0, err
	}
	name, seconds := "keep_jobs_seconds", file.Seconds
	if given, _ := settings.Get(name); given == nil || given == (value.None{}) {
		name, seconds = "keep_jobs", file.Hours*time.Hour.Seconds()
	}
	if longest := 100 * 365 * 24 * time.Hour; seconds != 0 && !(seconds >= 1 && seconds <= longest.Seconds()) {
		return 0, value.Errorf(settings.Pos(name), "%s must come to between a second and 100 years, or be 0 to keep jobs while there is room", name)
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

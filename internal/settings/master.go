package settings

import (
	"math"
	"path/filepath"
	"strings"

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
	if master.Trees, err = decodeTrees(dir, p.settings); err != nil {
		return Master{}, err
	}
	if urls, ok := p.settings.Get("bus_urls"); ok && value.Truthy(urls) {
		return Master{}, value.Errorf(p.settings.Pos("bus_urls"), "bus_urls is not supported: the master runs its own bus; remove it")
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

package settings

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// program is what the master's and the minion's files have in common.
type program struct {
	RootDir  string `salt:"root_dir"`
	LogLevel string `salt:"log_level"`
	Strict   bool   `salt:"strict"`

	settings *value.Map
	warnings []string
}

func loadProgram(dir, name string) (program, error) {
	reader := Reader{lenient: name == "minion"}
	settings, err := reader.Read(dir, name, name+".d/*.conf")
	if err != nil {
		return program{}, err
	}
	p, err := decodeProgram(dir, settings)
	p.warnings = slices.Concat(reader.Warnings, p.warnings)
	return p, err
}

func decodeProgram(dir string, settings *value.Map) (program, error) {
	p := program{LogLevel: "info", Strict: true, settings: settings}
	if err := value.Decode(settings, &p); err != nil {
		return program{}, err
	}
	unknown, err := checkNames(settings, p.Strict)
	if err != nil {
		return program{}, err
	}
	p.warnings = slices.Concat(unknown, unserved(settings))
	if p.LogLevel, err = LogLevel(p.LogLevel); err != nil {
		return program{}, value.Errorf(settings.Pos("log_level"), "%v", err)
	}
	if p.RootDir == "" {
		p.RootDir, err = userFolder("/", "XDG_DATA_HOME", ".local/share")
	} else {
		p.RootDir, err = Path(dir, p.RootDir)
	}
	return p, err
}

// unserved warns of the features that settings switch on and Natron lacks. No single job or create is
// the place to refuse them, and the rest of such a configuration works.
func unserved(settings *value.Map) (warnings []string) {
	for _, name := range strings.Fields("engines beacons syndic_master return") {
		if given, ok := settings.Get(name); ok && value.Truthy(given) {
			warnings = append(warnings, value.Errorf(settings.Pos(name), "%s is not supported, and has no effect", name).Error())
		}
	}
	return warnings
}

// LogLevel maps any of Salt's log levels to the nearest of debug, info, warn, error and fatal.
func LogLevel(name string) (string, error) {
	switch strings.ToLower(name) {
	case "all", "garbage", "trace", "debug", "profile":
		return "debug", nil
	case "info":
		return "info", nil
	case "warning", "warn":
		return "warn", nil
	case "error":
		return "error", nil
	case "critical", "quiet", "fatal":
		return "fatal", nil
	}
	return "", value.Errorf(value.Pos{}, "unknown log level %q; use debug, info, warning, error, critical or quiet", name)
}

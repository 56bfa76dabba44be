package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/proxy"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// Minion is what the files minion and grains and the folder minion.d say.
type Minion struct {
	// Dir is the configuration folder.
	Dir     string
	RootDir string
	// ID includes append_domain.
	ID string
	// Masters holds each master as HOST:PORT. It is empty if none is set.
	Masters []string
	// MasterProxy is the HTTP proxy through which the masters are reached, or nil.
	MasterProxy *url.URL
	// Grains holds the custom grains.
	Grains *value.Map
	Trees
	Startup
	// Options is the whole file, with id set to ID.
	Options *value.Map
	// LogLevel is one of the names that the function LogLevel returns.
	LogLevel string
	// Warnings are about the files, each with its position.
	Warnings []string
}

// Startup says which states a minion applies when it starts.
type Startup struct {
	// StartupStates is empty, "highstate", "sls" for those of SLSList, or "top" for those of TopFile.
	StartupStates string   `salt:"startup_states"`
	SLSList       []string `salt:"sls_list"`
	TopFile       string   `salt:"top_file"`
}

// decodeStartup follows Salt, where any other true value of startup_states means a highstate.
func decodeStartup(settings *value.Map) (Startup, error) {
	var startup Startup
	if err := value.Decode(settings, &startup); err != nil {
		return Startup{}, err
	}
	switch wanted, ok := settings.Get("startup_states"); {
	case !ok || !value.Truthy(wanted):
		startup.StartupStates = ""
	case startup.StartupStates == "sls" && len(startup.SLSList) == 0:
		return Startup{}, value.Errorf(settings.Pos("startup_states"), "startup_states is sls, so sls_list must name the states")
	case startup.StartupStates == "top" && startup.TopFile == "":
		return Startup{}, value.Errorf(settings.Pos("startup_states"), "startup_states is top, so top_file must name the file")
	case startup.StartupStates != "sls" && startup.StartupStates != "top":
		startup.StartupStates = "highstate"
	}
	return startup, nil
}

// DataDir is the folder that holds the minion's key and state.
func (m Minion) DataDir() string { return filepath.Join(m.RootDir, "var/lib/natron/minion") }

// LoadMinion reads the minion's settings from the configuration folder dir.
func LoadMinion(dir string) (Minion, error) {
	p, err := loadProgram(dir, "minion")
	if err != nil {
		return Minion{}, err
	}
	var file struct {
		ID     string     `salt:"id"`
		Domain string     `salt:"append_domain"`
		Grains *value.Map `salt:"grains"`
	}
	if err := value.Decode(p.settings, &file); err != nil {
		return Minion{}, err
	}
	if file.ID == "" {
		if file.ID, err = defaultID(dir); err != nil {
			return Minion{}, err
		}
	}
	minion := Minion{Dir: dir, RootDir: p.RootDir, ID: AppendDomain(file.ID, file.Domain), LogLevel: p.LogLevel, Warnings: p.warnings}
	if minion.Masters, err = Masters(p.settings, DefaultBusPort); err != nil {
		return Minion{}, err
	}
	if minion.MasterProxy, err = MasterProxy(p.settings); err != nil {
		return Minion{}, err
	}
	if minion.Trees, err = DecodeTrees(dir, p.settings); err != nil {
		return Minion{}, err
	}
	if minion.Startup, err = decodeStartup(p.settings); err != nil {
		return Minion{}, err
	}
	minion.Options = p.settings
	minion.Options.Set("id", value.String(minion.ID))
	reader := Reader{lenient: true}
	static, err := reader.readOptional(filepath.Join(dir, "grains"))
	if err != nil {
		return Minion{}, err
	}
	minion.Grains, minion.Warnings = value.Merge(static, file.Grains), append(minion.Warnings, reader.Warnings...)
	return minion, nil
}

// Masters returns the masters in a minion's settings, each as HOST:PORT.
func Masters(minion *value.Map, defaultPort int) ([]string, error) {
	var file struct {
		Masters []string `salt:"master"`
	}
	if err := value.Decode(minion, &file); err != nil {
		return nil, err
	}
	for i, master := range file.Masters {
		var err error
		if file.Masters[i], err = HostPort(master, defaultPort); err != nil {
			return nil, value.Errorf(minion.Pos("master"), "master: %v", err)
		}
	}
	return file.Masters, nil
}

// MasterProxy returns the master_proxy in a minion's settings, or nil.
func MasterProxy(minion *value.Map) (*url.URL, error) {
	given, ok := minion.Get("master_proxy")
	if !ok || !value.Truthy(given) {
		return nil, nil
	}
	text, _ := given.(value.String)
	through, err := proxy.Parse(string(text))
	if err == nil && through.Scheme != "http" {
		err = errors.New("only an http:// proxy will do; the link inside its tunnel is encrypted anyway")
	}
	if err != nil {
		return nil, value.Errorf(minion.Pos("master_proxy"), "master_proxy: %v", err)
	}
	return through, nil
}

// CheckMinion finds what LoadMinion would refuse in settings that are not in a file yet, and returns
// its warnings.
func CheckMinion(minion *value.Map) ([]string, error) {
	minion = minion.Clone()
	minion.Set("root_dir", value.String("/")) // The installer sets it.
	p, err := decodeProgram("/", minion)
	if err == nil {
		_, err = Masters(minion, DefaultBusPort)
	}
	if err == nil {
		_, err = MasterProxy(minion)
	}
	if err == nil {
		_, err = decodeStartup(minion)
	}
	return p.warnings, err
}

// defaultID returns the id that a Salt minion noted in this folder, else the host's name.
func defaultID(dir string) (string, error) {
	if noted, err := NotedID(dir); noted != "" || err != nil {
		return noted, err
	}
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("cannot read the host's name: %w; set id in the minion file", err)
	}
	return host, nil
}

// NotedID returns the id in a folder's file minion_id. It is empty if there is no such file.
func NotedID(dir string) (string, error) {
	path := filepath.Join(dir, "minion_id")
	noted, err := plaintext.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(noted), "\n")
	if !utf8.ValidString(firstLine) {
		return "", value.Errorf(value.Pos{File: path, Line: 1}, "this id is not UTF-8; save the file as UTF-8")
	}
	return strings.TrimSpace(firstLine), err
}

// AppendDomain applies append_domain as a Salt minion does: not to an id that already ends with the
// domain or with a dot.
func AppendDomain(id, domain string) string {
	if strings.HasSuffix(id, domain) || strings.HasSuffix(id, ".") {
		return id
	}
	return id + "." + domain
}

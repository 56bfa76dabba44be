package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/natron-fleet/natron/value"
)

// Install makes the running executable this host's minion, in place of any earlier one, and starts it.
// An executable in one of the layout's BinDirs is renamed; one elsewhere is copied to the first of them,
// unless it is the package's, which stays where it is.
func Install(request Request) (Result, error) {
	i, err := newInstallation(request)
	if err != nil {
		return Result{}, err
	}
	turn, err := takeTurn(i.layout)
	if err != nil {
		return Result{}, err
	}
	defer turn.end()
	defer i.files.discard()

	// A missing or damaged record is replaced like any other.
	i.previous, _ = readRecord(i.layout.RecordPath())
	for _, step := range []func() error{
		i.stageBinary,
		i.checkPrevious,
		i.stageIdentity,
		i.removeOtherLayouts,
		i.stopPrevious,
		i.clearLeftovers,
		i.files.commit,
		i.linkSaltCall,
		i.start,
		i.files.syncFolders,
	} {
		if err := step(); err != nil {
			return Result{}, err
		}
	}
	return Result{Init: i.record.Init, Notices: i.notices}, nil
}

var errOvertaken = errors.New("another deploy has installed a minion meanwhile")

// checkPrevious keeps a deploy that stalled from undoing the one that took its place.
func (i *installation) checkPrevious() error {
	if held := i.previous.PublicKey; i.request.Over != nil && held != "" && held != *i.request.Over && held != i.request.PublicKey {
		return errOvertaken
	}
	return nil
}

type installation struct {
	request  Request
	layout   Layout
	config   *value.Map
	record   Record
	previous Record
	files    stagedFiles
	notices  []string
}

func newInstallation(request Request) (*installation, error) {
	if request.ID == "" || len(request.Key) == 0 || len(request.CA) == 0 {
		return nil, errors.New("the install request lacks the minion's id, its key or the master's CA")
	}
	layout, err := Destination(request.HomeOnly)
	if err != nil {
		return nil, err
	}
	config, err := completeConfig(request, layout)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // The record can do without it.
	return &installation{request: request, layout: layout, config: config, record: Record{
		Version:   recordVersion,
		ID:        request.ID,
		PublicKey: request.PublicKey,
		SHA256:    request.SHA256,
		Init:      detectInit(layout, request.HomeOnly),
		Home:      layout.Home,
		Host:      host,
	}}, nil
}

// Destination returns where this process would install a minion, or why it cannot.
func Destination(homeOnly bool) (Layout, error) {
	layout, err := ownLayout(homeOnly)
	if layout.Home != "" && !homeOnly && exists(Layout{}.RecordPath()) {
		return layout, errors.New("a minion is installed for the whole system, and only root can replace it")
	}
	return layout, err
}

func completeConfig(request Request, layout Layout) (*value.Map, error) {
	parsed, err := value.ParseYAML("the minion's configuration", request.Config)
	if err != nil {
		return nil, err
	}
	config, ok := parsed.(*value.Map)
	if !ok {
		return nil, fmt.Errorf("the minion's configuration is %s, and must be a mapping", parsed.TypeName())
	}
	config.Set("id", value.String(request.ID))
	config.Set("root_dir", value.String(layout.rootDir()))
	return config, nil
}

func (i *installation) stageBinary() error {
	source, err := os.Executable()
	if err != nil {
		return err
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	if sum, err := fileSHA256(source); err != nil {
		return err
	} else if sum != i.request.SHA256 {
		return fmt.Errorf("the minion binary is damaged: its SHA-256 is %s, not %s", sum, i.request.SHA256)
	}

	if i.layout.Home == "" && isPackaged(source) {
		i.record.Binary = source
		return nil
	}
	dirs := i.layout.BinDirs()
	if at := slices.IndexFunc(dirs, func(dir string) bool { return sameFile(dir, filepath.Dir(source)) }); at >= 0 {
		i.record.Binary = filepath.Join(dirs[at], Name)
		if filepath.Base(source) == Name {
			return nil
		}
		i.files.adopt(source, i.record.Binary)
		return file.Sync()
	}
	i.record.Binary = filepath.Join(dirs[0], Name)
	return i.files.add(i.record.Binary, file, 0o755)
}

func (i *installation) stageIdentity() error {
	data := i.layout.DataDir()
	if err := makePrivateDir(data); err != nil {
		return err
	}
	record, err := json.Marshal(i.record)
	if err != nil {
		return err
	}
	// The record takes its place first, so that an uninstall finds what an interrupted install left.
	return errors.Join(
		i.files.add(i.layout.RecordPath(), bytes.NewReader(append(record, '\n')), 0o644),
		i.files.add(filepath.Join(data, KeyFile), bytes.NewReader(i.request.Key), 0o600),
		i.files.add(filepath.Join(data, CAFile), bytes.NewReader(i.request.CA), 0o644),
		i.files.add(i.layout.ConfigPath(), bytes.NewReader(value.EncodeYAML(i.config)), 0o600),
	)
}

func (i *installation) stopPrevious() error {
	if i.previous.Init != "" && i.previous.Init != i.record.Init {
		if err := removeService(serviceFor(i.previous.Init)); err != nil {
			return err
		}
	}
	if err := serviceFor(i.record.Init).stop(); err != nil {
		return err
	}
	return stopHolder(i.layout.DataDir())
}

func (i *installation) start() error {
	notices, err := serviceFor(i.record.Init).start(i.layout, i.record.Binary)
	i.notices = append(i.notices, notices...)
	return err
}

// linkSaltCall gives the minion Salt's name for `call`, unless the host has Salt.
func (i *installation) linkSaltCall() error {
	if isPackaged(i.record.Binary) {
		return nil
	}
	link := filepath.Join(filepath.Dir(i.record.Binary), saltCall)
	found, err := exec.LookPath(saltCall)
	if err == nil && found != link || exists("/usr/bin/"+saltCall) || exists("/opt/saltstack") {
		return unlinkSaltCall(i.record.Binary)
	}
	// Whatever has the name already, ours or not, stays.
	if err := os.Symlink(Name, link); err != nil && !errors.Is(err, fs.ErrExist) {
		i.notices = append(i.notices, "salt-call was not linked: "+err.Error())
	}
	return nil
}

const saltCall = "salt-call"

func unlinkSaltCall(binary string) error {
	link := filepath.Join(filepath.Dir(binary), saltCall)
	if target, _ := os.Readlink(link); target == Name {
		return os.Remove(link)
	}
	return nil
}

package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/natron-fleet/natron/value"
)

// JoiningPrefix starts the name of a key that waits in the data folder for its minion to be installed.
const JoiningPrefix = "joining-"

// removeOtherLayouts removes, when root installs, the minions in users' homes that the new one
// succeeds: the login user's, and any with the same id. Other users' minions are their own business.
func (i *installation) removeOtherLayouts() error {
	if i.layout.Home != "" {
		return nil
	}
	for _, home := range append(localHomes(), i.request.LoginHome) {
		record, err := readRecord(Layout{Home: home}.RecordPath())
		if home == "" || err != nil || (home != i.request.LoginHome && record.ID != i.request.ID) {
			continue
		}
		if err := uninstallAsOwner(home); err != nil {
			return fmt.Errorf("cannot remove the earlier minion in %s: %w", home, err)
		}
		i.notices = append(i.notices, "removed the earlier minion in "+home)
	}
	return nil
}

func localHomes() []string {
	passwd, _ := os.ReadFile("/etc/passwd") // Without it there are no homes to look in.
	var homes []string
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 {
			homes = append(homes, fields[5])
		}
	}
	return homes
}

// uninstallAsOwner gives up root first, because the user decides what the paths in a home lead to.
func uninstallAsOwner(home string) error {
	var owner syscall.Stat_t
	if err := syscall.Stat(home, &owner); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, "uninstall", "-home")
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
	_, err = output(cmd)
	return err
}

// clearLeftovers takes away what an earlier minion or an interrupted deploy left in the new one's way.
func (i *installation) clearLeftovers() error {
	if i.previous.Binary != i.record.Binary {
		if err := removeBinary(i.layout, i.previous.Binary); err != nil {
			return err
		}
	}
	removeAbandonedUploads(filepath.Dir(i.record.Binary), &i.files)
	return errors.Join(i.setAsideOverrides(), i.clearForeignData())
}

func removeAbandonedUploads(dir string, own *stagedFiles) {
	entries, _ := os.ReadDir(dir) // Tidying is not worth failing for.
	for _, entry := range entries {
		suffix, staged := strings.CutPrefix(entry.Name(), StagedPrefix)
		pid, err := strconv.Atoi(strings.TrimSuffix(suffix, ".gz"))
		if staged && err == nil && !own.holds(entry.Name()) && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// setAsideOverrides renames the minion.d files that would win over the new configuration or stop the
// minion, and what a replaced minion would pass on.
func (i *installation) setAsideOverrides() (err error) {
	const inherited = "it belongs to the replaced minion"
	dir := i.layout.ConfigPath() + ".d"
	entries, _ := os.ReadDir(dir) // The folder is optional.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) != ".conf" {
			continue
		}
		if settings, damage := value.ReadYAML(path); damage != nil || i.isOverriddenBy(settings) {
			err = errors.Join(err, i.setAside(path, "it would override the new configuration"))
		} else if i.request.Replace && !slices.ContainsFunc(settings.Entries(), IsProxySetting) {
			err = errors.Join(err, i.setAside(path, inherited))
		}
	}
	if grains := filepath.Join(i.layout.ConfigDir(), "grains"); i.request.Replace && exists(grains) {
		err = errors.Join(err, i.setAside(grains, inherited))
	}
	return err
}

// IsProxySetting reports whether a setting is part of the host's way out to the network, which outlasts its minion.
func IsProxySetting(setting value.Entry) bool { return strings.Contains(setting.KeyText(), "proxy") }

func (i *installation) setAside(path, reason string) error {
	i.notices = append(i.notices, fmt.Sprintf("renamed %s to %s.replaced, as %s", path, filepath.Base(path), reason))
	return os.Rename(path, path+".replaced")
}

func (i *installation) isOverriddenBy(settings *value.Map) bool {
	for _, entry := range settings.View() {
		key := value.Text(entry.Key)
		ours, isSet := i.config.Get(key)
		if isSet && !value.Equal(ours, entry.Value) || !isSet && slices.Contains([]string{"master", "master_port", "append_domain", "include"}, key) {
			return true
		}
	}
	return false
}

// clearForeignData empties the data folder unless it belongs to the same id under the same master,
// so that no stored result or cached pillar passes from one minion to another.
func (i *installation) clearForeignData() error {
	dir := i.layout.DataDir()
	ca, _ := os.ReadFile(filepath.Join(dir, CAFile)) // A missing CA is another CA.
	if i.previous.ID == i.request.ID && bytes.Equal(ca, i.request.CA) {
		return nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !i.files.holds(entry.Name()) && !isNeededByARerun(entry) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// isNeededByARerun holds for the key that a token was spent on, and for the key and CA by which a join
// knows that it replaces a minion. The commit puts new ones over those two.
func isNeededByARerun(entry os.DirEntry) bool {
	return entry.Type().IsRegular() && (entry.Name() == KeyFile || entry.Name() == CAFile || strings.HasPrefix(entry.Name(), JoiningPrefix))
}

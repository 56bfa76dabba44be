package deploy

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/install"
)

// installLimit leaves the installer time to wait for its turn and for an old minion to stop.
const installLimit = 5 * time.Minute

// Minion is what Install puts on a host.
type Minion struct {
	Binary        arch.Binary
	ID, PublicKey string
	// Config is a YAML mapping. The installer sets id and root_dir in it.
	Config []byte
	// Key is the minion's nkey seed, and CA the master's certificate in PEM.
	Key, CA []byte
	// Yield has the install fail with ErrConnectionLost if another has come between Connect and it.
	Yield bool
}

// Installed says how a minion was set up.
type Installed struct {
	// Init starts the minion at boot: "systemd", "openrc", "cron" or "none".
	Init string
	// Notices are for the user.
	Notices []string
}

// The shell's part of an install. The first line of its input is the request, and the rest the binary.
// echo is built into every sh, so the request shows in no process's arguments.
const (
	readRequestScript = `IFS= read -r request || exit
`
	uploadScript = `dir=%s
minion=$dir/` + install.StagedPrefix + `$$
trap 'for file in "$minion" "$minion.gz"; do [ ! -e "$file" ] || rm -f "$file"; done' EXIT
trap 'exit 1' HUP PIPE TERM
[ -d "$dir" ] || mkdir -p "$dir" || exit 126
%s && chmod 755 "$minion" || exit 126
`
	runInstallerScript = `result=$(echo "$request" | "$minion" install) && printf '\n%s installed %s\n' "$0" "$result"
`
	// statusUnusable is what a shell gives for a file that it may not run, and uploadScript for one that it cannot write.
	statusUnusable = 126
)

// Install puts a minion on the host, in place of any other, and returns once it is started. Until the
// new binary and files are verified and in place beside the old, the old minion runs on undisturbed.
func (h *Host) Install(ctx context.Context, minion Minion) (Installed, error) {
	if h.ArchError != nil {
		return Installed{}, h.ArchError
	}
	if minion.Binary.Arch != h.Arch {
		return Installed{}, fmt.Errorf("the minion is built for %s, and the host is %s", minion.Binary.Arch, h.Arch)
	}
	layout, present := h.layout()
	if layout.Home != "" && h.found.system != nil {
		return Installed{}, h.needRoot("replace")
	}
	var over *string
	if minion.Yield {
		over = &cmp.Or(present, &install.Record{}).PublicKey
	}
	request := install.Request{
		ID: minion.ID, PublicKey: minion.PublicKey, Config: minion.Config, Key: minion.Key, CA: minion.CA,
		SHA256: minion.Binary.SHA256, HomeOnly: h.target.HomeOnly, LoginHome: h.home, Over: over,
	}.Encode() + "\n"

	if present != nil && present.SHA256 == minion.Binary.SHA256 && slices.Contains(layout.BinDirs(), path.Dir(present.Binary)) {
		// If the binary turns out to be gone or changed, the upload follows.
		outcome, err := h.runInstaller(ctx, "minion="+shellescape.Quote(present.Binary)+"\n", strings.NewReader(request))
		if err != nil {
			return Installed{}, err
		}
		if installed, err := h.installed(outcome, minion); !errors.Is(err, ErrCommandFailed) {
			return installed, err
		}
	}
	return h.uploadAndInstall(ctx, minion, layout, request)
}

// layout returns where this login installs, and the minion that Connect found there.
func (h *Host) layout() (install.Layout, *install.Record) {
	if h.Privileged && !h.target.HomeOnly {
		return install.Layout{}, h.found.system
	}
	return install.Layout{Home: cmp.Or(h.home, "/")}, h.found.home
}

func (h *Host) needRoot(verb string) error {
	cause := fmt.Sprintf("the host's minion is installed for the whole system, and %s has no right to %s it", h.User, verb)
	if h.sudoErr != nil {
		return fmt.Errorf("%s: %w", cause, h.sudoErr)
	}
	return &failure{kind: ErrPrivilege, cause: cause, next: "set sudo: True, or log in as root with ssh_username"}
}

func (h *Host) uploadAndInstall(ctx context.Context, minion Minion, layout install.Layout, request string) (Installed, error) {
	var refusals result
	for _, dir := range layout.BinDirs() {
		receiver, binary, err := h.binaryStream(minion.Binary)
		if err != nil {
			return Installed{}, err
		}
		script := fmt.Sprintf(uploadScript, shellescape.Quote(dir), receiver)
		outcome, err := h.runInstaller(ctx, script, io.MultiReader(strings.NewReader(request), binary))
		if err != nil {
			return Installed{}, err
		}
		if outcome.status == statusUnusable {
			refusals.output += outcome.output + "\n"
			continue
		}
		installed, err := h.installed(outcome, minion)
		if err == nil && refusals.output != "" {
			installed.Notices = append(installed.Notices, fmt.Sprintf("the minion is in %s, as the usual place would not do (%s)", dir, quote(refusals.output)))
		}
		return installed, err
	}
	return Installed{}, h.commandFailure("the minion cannot be stored and run in "+strings.Join(layout.BinDirs(), " or "), refusals,
		fmt.Sprintf("make %d MiB of room there, on a file system that is writable and not mounted noexec", (minion.Binary.Size+minion.Binary.Gzip.Size())>>20+1))
}

func (h *Host) binaryStream(binary arch.Binary) (receiver string, stream io.Reader, err error) {
	switch {
	case !h.hasGzip:
		stream, err = gzip.NewReader(binary.Compressed())
		return `cat >"$minion"`, stream, err
	case h.paced:
		// cat keeps the backlog short, and gzip would not.
		return `cat >"$minion.gz" && gzip -df "$minion.gz"`, binary.Compressed(), nil
	case h.hasDD:
		// From afar, gzip is done as the last bytes come. Where it falls behind, each dd holds a megabyte of the backlog.
		return strings.Repeat("dd ibs=64k obs=1024k 2>/dev/null | ", 2) + `gzip -dc >"$minion"`, binary.Compressed(), nil
	}
	return `gzip -dc >"$minion"`, binary.Compressed(), nil
}

func (h *Host) runInstaller(ctx context.Context, obtainBinary string, input io.Reader) (result, error) {
	return h.run(ctx, job{what: "installing the minion", script: readRequestScript + obtainBinary + runInstallerScript,
		input: input, transfer: true, limit: installLimit})
}

func (h *Host) installed(outcome result, minion Minion) (Installed, error) {
	if outcome.status == install.ExitShuttingDown {
		return Installed{}, h.abandon(errors.New("the host is shutting down"))
	}
	if outcome.status == install.ExitOvertaken {
		return Installed{}, h.abandon(errors.New("another deploy has installed a minion meanwhile"))
	}
	var done install.Result
	if outcome.status != 0 || json.Unmarshal([]byte(outcome.facts["installed"]), &done) != nil {
		return Installed{}, h.commandFailure(fmt.Sprintf("the minion's installer failed with status %d", outcome.status), outcome,
			"mend that on the host, then deploy again", strings.TrimSpace(string(minion.Key)))
	}
	installed := Installed{Init: done.Init}
	if h.sudoErr != nil {
		installed.Notices = append(installed.Notices, fmt.Sprintf("the minion runs as %s and not as root: %v", h.User, h.sudoErr))
	}
	for _, notice := range done.Notices {
		installed.Notices = append(installed.Notices, quote(notice))
	}
	return installed, nil
}

// Uninstall stops and removes the minion that has this public key. Any other, or none, is no error.
func (h *Host) Uninstall(ctx context.Context, publicKey string) error {
	found, err := h.findInstalls(ctx)
	if err != nil {
		return err
	}
	isIt := func(record *install.Record) bool {
		return record != nil && publicKey != "" && record.PublicKey == publicKey
	}
	removal := func(record *install.Record, flags ...string) job {
		command := append([]string{record.Binary, "uninstall", "-if-key", publicKey}, flags...)
		return job{what: "removing the minion", script: shellescape.QuoteCommand(command), limit: installLimit}
	}
	var outcome result
	switch {
	case isIt(found.system) && !h.Privileged:
		return h.needRoot("remove")
	case isIt(found.system):
		outcome, err = h.run(ctx, removal(found.system))
	case isIt(found.home):
		// A binary that the user can change is never run through sudo.
		outcome, err = h.runAsUser(ctx, removal(found.home, "-home"))
	}
	if err != nil || outcome.status == 0 {
		return err
	}
	return h.commandFailure(fmt.Sprintf("removing the minion failed with status %d", outcome.status), outcome,
		"mend that on the host, or deploy again to restore the binary, then repeat this")
}

func (h *Host) runAsUser(ctx context.Context, j job) (result, error) {
	s, err := h.userShell(ctx, "")
	if err != nil {
		return result{}, err
	}
	defer s.close()
	return h.runIn(ctx, s, j)
}

// MinionLog returns the last lines of the minion's log, or nothing if they cannot be had.
func (h *Host) MinionLog(ctx context.Context) string {
	layout, _ := h.layout()
	script := fmt.Sprintf("tail -n %d %s 2>/dev/null", quotedLines, shellescape.Quote(path.Join(layout.DataDir(), install.LogFile)))
	if layout.Home == "" {
		script = fmt.Sprintf("if [ -d /run/systemd/system ]; then journalctl -q -b -o cat -n %d -u %s 2>/dev/null; else %s; fi", quotedLines, install.Name, script)
	}
	outcome, _ := h.run(ctx, job{what: "reading the log", script: script})
	var lines []string
	for line := range strings.Lines(redact(outcome.output, h.target.secrets())) {
		lines = append(lines, quote(line))
	}
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-quotedLines):], "\n"))
}

package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/install"
)

// probeScript is part of shellProgram, and keeps to its rules. It starts only three programs; the rest is built
// into the shell. Only GNU's dd is used: BusyBox's may lack obs, and that of uutils has garbled what it reads from a pipe.
func probeScript() string {
	return lookScript(`"$HOME"`) + `say system "$(uname -sm)"; say uid "$(id -u)"; say home "$HOME"; say client "${SSH_CONNECTION%% *}"; ` +
		`for tool in gzip sudo; do command -v $tool >/dev/null && say $tool yes; done; ` +
		`case $(dd --version 2>&1) in "dd (coreutils) "*) say dd yes;; esac; ` +
		cloudInitTest + ` && say cloud-init yes`
}

// lookFunctions has look, which reports the record of a layout, or else the id of a minion that was set up by hand.
const lookFunctions = `say() { printf "%s %s %s$natron_newline" "$0" "$1" "$2"; }; ` +
	`look() { if [ -f "$2" ] && IFS= read -r line <"$2"; then say "$1" "$line"; ` +
	`elif [ -f "$3" ]; then say "$1-by-hand" "$(sed -n "/^id:/{s/^id: *//p;q;}" "$4" 2>/dev/null)"; fi; }; `

// installs are the minions on a host, in the system's layout and in the login user's home.
type installs struct {
	system, home *install.Record
}

func (h *Host) probe(ctx context.Context) error {
	s, err := h.userShell(ctx, probeScript())
	if err != nil {
		return err
	}
	h.swapIdle(s)
	facts := s.first
	h.Arch, h.ArchError = parseSystem(facts["system"])
	h.ClientAddress, h.home = clientAddress(h.link.Conn, facts["client"]), facts["home"]
	h.hasGzip, h.hasDD, h.cloudInitRunning = facts["gzip"] != "", facts["dd"] != "", facts["cloud-init"] != ""
	h.Privileged = facts["uid"] == "0"
	h.found = h.parseInstalls(facts)

	if err := h.gainRoot(ctx, facts["sudo"] != ""); err != nil {
		return err
	}
	if h.viaSudo {
		// Root sees what the user could not.
		if h.found, err = h.findInstalls(ctx); err != nil {
			return err
		}
	}
	for _, record := range []*install.Record{h.found.home, h.found.system} {
		if record != nil {
			h.Existing = &Identity{ID: record.ID, PublicKey: record.PublicKey}
		}
	}
	return nil
}

func parseSystem(uname string) (arch.Arch, error) {
	kernel, machine, _ := strings.Cut(uname, " ")
	if kernel != "Linux" {
		return "", fmt.Errorf("the host's uname says %q, and the minion runs only on Linux; use another image", quote(uname))
	}
	return arch.Parse(quote(machine))
}

func (h *Host) gainRoot(ctx context.Context, hasSudo bool) error {
	required := h.target.Sudo != nil && *h.target.Sudo
	if h.Privileged || h.target.HomeOnly || h.target.Sudo != nil && !required {
		return nil
	}
	err := h.sudoFailure("the host has no sudo", "", "log in as root with ssh_username, or set sudo: False")
	if hasSudo {
		if err = h.trySudo(ctx); wantsTerminal(err) {
			h.sudoNeedsTerminal = true
			err = h.trySudo(ctx)
		}
	}
	if errors.Is(err, ErrPrivilege) && !required {
		h.sudoErr = err
		return nil
	}
	h.viaSudo, h.Privileged = err == nil, err == nil
	return err
}

func (h *Host) trySudo(ctx context.Context) error {
	s, err := h.shell(ctx)
	if err == nil {
		err = h.elevate(ctx, s)
	}
	if err == nil {
		h.swapIdle(s)
	}
	return err
}

// lookScript takes the home as a word of shell, since the first probe does not know it yet.
func lookScript(home string) string {
	script := lookFunctions
	for _, place := range []struct {
		name, prefix string
		layout       install.Layout
	}{{"system", "", install.Layout{}}, {"user", home, install.Layout{Home: "/"}}} {
		script += fmt.Sprintf("look in-%s %[2]s%[3]s %[2]s%[4]s/%[5]s %[2]s%[6]s; ", place.name, place.prefix,
			place.layout.RecordPath(), place.layout.DataDir(), install.KeyFile, place.layout.ConfigPath())
	}
	return script
}

func (h *Host) findInstalls(ctx context.Context) (installs, error) {
	found, err := h.run(ctx, job{what: "looking for a minion", script: lookScript(shellescape.Quote(h.home))})
	return h.parseInstalls(found.facts), err
}

func (h *Host) parseInstalls(facts facts) installs {
	parse := func(name string) *install.Record {
		if id, ok := facts[name+"-by-hand"]; ok {
			return &install.Record{ID: strings.Trim(id, "\"' \t")}
		}
		line, ok := facts[name]
		if !ok {
			return nil
		}
		// A record that cannot be read still means that a minion is there, of unknown identity.
		record, _ := install.ParseRecord([]byte(line))
		return &record
	}
	if h.target.HomeOnly {
		return installs{home: parse("in-user")}
	}
	return installs{system: parse("in-system"), home: parse("in-user")}
}

package doctor

import (
	"regexp"
	"slices"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/internal/state/written"
)

var (
	saltProgram    = lazy.Regexp(`^((python3?-)?salt|(venv-)?salt-(minion|master|api|cloud|syndic|ssh|proxy|common|repo.*))(\.service|@.*)?$`)
	saltPath       = lazy.Regexp(`^(/usr/local)?/(etc/salt|opt/saltstack|etc/systemd/system/salt-(minion|master)[^/]*)(/|$)`)
	saltRepository = lazy.Regexp(`(repo|archive\.repo|bootstrap)\.salt(stack|project)\.(com|io)|/artifactory/saltproject|ppa:saltstack|^saltstack/salt`)
	saltCommand    = lazy.Regexp(`bootstrap[-_]salt|\b(systemctl|service|service\.restart|rc-service|install)\b[^\n;&|]*\bsalt-(minion|master)\b`)
)

// checkManagesSalt finds a state that installs, configures or runs Salt.
func (env *environment) checkManagesSalt(f *file, d *declaration) {
	if len(d.functions) == 0 {
		return
	}
	names := d.names()
	// Where a formula computes the name, the ID mostly gives it away.
	if slices.ContainsFunc(names, func(m mention) bool { return m.name == outline.Hole }) {
		names = append(names, mention{d.functions[0].Place, d.id})
	}
	look := func(pattern *regexp.Regexp, what string, in []mention) {
		if i := slices.IndexFunc(in, func(m mention) bool { return pattern.MatchString(m.name) }); i >= 0 {
			env.addIn(f.path, in[i].Place, Warning, ManagesSalt, "the "+d.module+" state "+d.id+" "+what)
		}
	}
	switch d.module {
	case "pkg", "pip":
		for _, packages := range d.named("pkgs", "sources") {
			names = append(names, itemsOf(packages)...)
		}
		look(saltProgram(), "manages a package of Salt's", names)
	case "service":
		look(saltProgram(), "manages a service of Salt's", names)
	case "file", "ini":
		look(saltPath(), "manages Salt's own files, which Natron's minion does not read", names)
	case "cmd":
		look(saltCommand(), "installs or controls Salt", names)
	case "module":
		for _, argument := range d.arguments {
			if found := argument.Find(func(n *outline.Node) bool { return n.Text == "salt-minion" || n.Text == "salt-master" }); found != nil && !isRequisite(argument) {
				names = append(names, mention{found.Place, found.Text})
			}
		}
		look(saltProgram(), "controls Salt", names)
	}
	for _, argument := range d.named("baseurl", "key_url", "gpgkey", "ppa", "source", "sources", "contents") {
		if found := argument.Find(func(n *outline.Node) bool { return saltRepository().MatchString(n.Text) }); found != nil {
			names = append(names, mention{found.Place, found.Text})
		}
	}
	look(saltRepository(), "uses one of Salt's repositories", names)
}

func isRequisite(argument *outline.Node) bool {
	return slices.Contains(written.Keywords(), argument.Key)
}

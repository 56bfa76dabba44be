// Package modules lists every execution function and state function of the minion.
package modules

import (
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/alternatives"
	"github.com/natron-fleet/natron/internal/modules/archive"
	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/modules/config"
	"github.com/natron-fleet/natron/internal/modules/cp"
	"github.com/natron-fleet/natron/internal/modules/cron"
	"github.com/natron-fleet/natron/internal/modules/defaults"
	"github.com/natron-fleet/natron/internal/modules/disk"
	"github.com/natron-fleet/natron/internal/modules/dns"
	"github.com/natron-fleet/natron/internal/modules/environ"
	"github.com/natron-fleet/natron/internal/modules/event"
	"github.com/natron-fleet/natron/internal/modules/file"
	"github.com/natron-fleet/natron/internal/modules/git"
	"github.com/natron-fleet/natron/internal/modules/grains"
	"github.com/natron-fleet/natron/internal/modules/hashutil"
	"github.com/natron-fleet/natron/internal/modules/host"
	"github.com/natron-fleet/natron/internal/modules/http"
	"github.com/natron-fleet/natron/internal/modules/log"
	"github.com/natron-fleet/natron/internal/modules/match"
	"github.com/natron-fleet/natron/internal/modules/module"
	"github.com/natron-fleet/natron/internal/modules/network"
	"github.com/natron-fleet/natron/internal/modules/pillar"
	"github.com/natron-fleet/natron/internal/modules/pip"
	"github.com/natron-fleet/natron/internal/modules/pkg"
	"github.com/natron-fleet/natron/internal/modules/pkgrepo"
	"github.com/natron-fleet/natron/internal/modules/random"
	"github.com/natron-fleet/natron/internal/modules/saltutil"
	"github.com/natron-fleet/natron/internal/modules/service"
	"github.com/natron-fleet/natron/internal/modules/slsutil"
	"github.com/natron-fleet/natron/internal/modules/ssh"
	"github.com/natron-fleet/natron/internal/modules/state"
	"github.com/natron-fleet/natron/internal/modules/status"
	"github.com/natron-fleet/natron/internal/modules/sys"
	"github.com/natron-fleet/natron/internal/modules/sysctl"
	"github.com/natron-fleet/natron/internal/modules/system"
	"github.com/natron-fleet/natron/internal/modules/test"
	"github.com/natron-fleet/natron/internal/modules/timezone"
	"github.com/natron-fleet/natron/internal/modules/user"
)

// All returns the table of every module.
func All() *execution.Table {
	return execution.NewTable(
		archive.Module,
		cmd.Module,
		config.Module,
		cp.Module,
		cron.Module,
		defaults.Module,
		disk.Module,
		dns.Module,
		environ.Module,
		event.Module,
		file.Module,
		git.Module,
		grains.Module,
		hashutil.Module,
		host.Module,
		http.Module,
		log.Module,
		match.Module,
		network.Module,
		pillar.Module,
		module.Module,
		random.Module,
		saltutil.Module,
		slsutil.Module,
		ssh.Module,
		state.Module,
		status.Module,
		sys.Module,
		pkg.Module,
		service.Module,
		user.Module,
		pkgrepo.Module,
		pip.Module,
		sysctl.Module,
		alternatives.Module,
		timezone.Module,
		system.Module,
		test.Module,
	)
}

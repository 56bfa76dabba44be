// Package pkg manages packages with apt and dpkg, or dnf and rpm, as the os_family grain says.
//
// No command is interactive, and changed configuration files are kept. A lock that another process
// holds is waited for, up to lock_timeout or the minion's pkg_lock_timeout. A job refreshes the
// package lists at most once, and again only after a repository's definition has changed. A dry
// run never does.
package pkg

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("pkg.install", "Installs or upgrades packages, and returns the old and new versions.", install),
			execution.Define("pkg.remove", "Removes packages.", remove(false)),
			execution.Define("pkg.purge", "Removes packages with their configuration files.", remove(true)),
			execution.Define("pkg.upgrade", "Upgrades every package.", upgrade),
			execution.Define("pkg.autoremove", "Removes the packages that were installed only for others which have gone.", autoremove),
			execution.Define("pkg.upgrade_available", "Says whether a package could be raised to a newer version.", upgradeAvailable),
			execution.Define("pkg.refresh_db", "Refreshes the package lists.", refreshDB),
			execution.Define("pkg.list_pkgs", "Returns the installed packages and their versions.", listPackages),
			execution.Define("pkg.list_upgrades", "Returns the packages that can be upgraded, and their new versions.", listUpgrades),
			execution.Define("pkg.version", "Returns the installed version of each package named, or empty text.", version),
			execution.Define("pkg.latest_version", "Returns the version that each package named could be raised to, or empty text.", latestVersion),
			execution.Define("pkg.available_version", "Is pkg.latest_version.", latestVersion),
			execution.Define("pkg.version_cmp", "Compares two versions, giving -1, 0 or 1.", compareVersions),
			execution.Define("pkg.hold", "Keeps packages at their installed versions.", hold(true)),
			execution.Define("pkg.unhold", "Lets held packages change again.", hold(false)),
		},
		States: []*execution.State{
			state("pkg.installed", "Keeps packages installed, at the versions given.", installedState),
			state("pkg.latest", "Keeps packages at their latest versions.", latestState),
			state("pkg.removed", "Keeps packages uninstalled.", removeState(false)),
			state("pkg.purged", "Keeps packages and their configuration files off the host.", removeState(true)),
			state("pkg.uptodate", "Upgrades every package.", uptodateState),
			state("pkg.held", "Keeps packages held.", holdState(true)),
			state("pkg.unheld", "Keeps packages free of holds.", holdState(false)),
		},
	}
}

func state[Parameters any](name, doc string, apply func(context.Context, *execution.Host, Parameters) (execution.Outcome, error)) *execution.State {
	return execution.DefineState(name, doc, apply).
		Ignoring("skip_suggestions normalize resolve_capabilities cache_valid_time force_yes watch_flags diff_attr " +
			"report_reboot_exit_codes bypass_file bypass_file_contains verify_options ignore_types split_arch").
		Refusing("pkg_verify debconf downloadonly download_only replace all env exclude security minimal")
}

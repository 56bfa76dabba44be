
# The first of a package's units is the one that is enabled by default.
main=$package.service
units=$main
[ "$package" != natron-master ] || units="$main natron-worker.service"

# A deploy installs a minion of its own under the same unit name. That one is not the package's to touch.
deployed=$(grep -s '^ExecStart=' "${DPKG_ROOT:-}/etc/systemd/system/natron-minion.service" | grep -vF =/usr/bin/natron-minion || true)
[ "$package" = natron-minion ] || deployed=
[ -z "$deployed" ] || units=

systemd_runs() { [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; }

reload() { ! systemd_runs || systemctl daemon-reload || true; }

# A minion that stops ends its jobs, and this package manager may be one of them.
run_by_the_minion() { [ "$package" = natron-minion ] && grep -qs '/natron-minion\.service$' /proc/self/cgroup; }

say_how_to_restart() { echo "natron-minion: a job is upgrading the minion, which runs the old version until minion.restart"; }

say_deployed() { echo "natron-minion: the minion that was deployed to this host stays in use, and not the package's"; }

# stop_afterwards waits, outside the job, until the package manager has gone.
stop_afterwards() {
	systemd-run --quiet --collect /bin/sh -c "while [ -d /proc/$(cut -d' ' -f6 /proc/self/stat) ]; do sleep 1; done; systemctl stop $main"
}


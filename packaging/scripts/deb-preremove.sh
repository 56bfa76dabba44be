if [ "$1" != remove ] || [ -n "$deployed" ] || ! systemd_runs; then
	exit 0
elif run_by_the_minion; then
	stop_afterwards || true
else
	deb-systemd-invoke stop $units >/dev/null || true
fi

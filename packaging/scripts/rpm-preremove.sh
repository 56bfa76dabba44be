# $1 is how many versions will be left.
if [ "$1" != 0 ] || [ -n "$deployed" ]; then
	exit 0
fi
systemctl --no-reload --quiet disable $units 2>/dev/null || true
if run_by_the_minion; then
	stop_afterwards || true
elif systemd_runs; then
	systemctl stop $units || true
fi

# $1 is how many versions are left: in an upgrade, the new one.
reload
if [ "$1" = 0 ] || [ -n "$deployed" ]; then
	exit 0
elif run_by_the_minion; then
	say_how_to_restart
elif systemd_runs; then
	systemctl try-restart $units || true
fi

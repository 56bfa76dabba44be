# $1 is how many versions are installed now. As is usual with rpm, the host's presets decide what is enabled, and nothing is started.
reload
if [ -n "$deployed" ]; then
	say_deployed
elif [ "$1" = 1 ]; then
	systemctl --no-reload --quiet preset "$main" 2>/dev/null || true
fi

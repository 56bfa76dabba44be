#!/bin/sh
# Starts a throw-away master, creates three local machines, to which a reactor applies a state, and destroys them.
set -eu

bin=$(cd "$(dirname "$0")/../bin" && pwd)
files=$(cd "$(dirname "$0")/demo" && pwd)
NATRON_CONFIG_DIR=$(mktemp -d)
export NATRON_CONFIG_DIR PATH="$bin:$PATH"
cd "$NATRON_CONFIG_DIR"

show() {
	printf '\n$ %s\n' "$*"
	eval "$*"
}

finish() {
	natron cloud -d -y demo1 demo2 demo3 >/dev/null 2>&1 || true
	kill "$master" 2>/dev/null && wait "$master" || true
	rm -rf "$NATRON_CONFIG_DIR"
}

cp -R "$files/." .
# In a session of its own where possible, so that Ctrl-C leaves it to clean up.
$(command -v setsid) natron-master >master.log 2>&1 &
master=$!
trap finish EXIT
trap 'exit 130' INT TERM

tries=0
until natron key >/dev/null 2>&1; do
	tries=$((tries + 1))
	if [ "$tries" -gt 10 ] || ! kill -0 "$master" 2>/dev/null; then
		cat master.log
		exit 1
	fi
done

if ! natron cloud -p local demo1 --plan >/dev/null 2>refusal; then
	echo "This host does not allow sandboxes, so the demo's machines are plain folders (isolate: False)."
	tail -n +2 refusal
	printf 'local:\n  provider: local\n  isolate: False\n' >cloud.profiles
fi

show "natron cloud -p local -P demo1 demo2 demo3 --out quiet"
show "natron events 'salt/cloud/*' --since 1m --no-follow | cut -f1"

show "cat reactor/created.sls"
tries=0
until [ "$(natron events 'salt/job/*/ret/*' --since 1m --no-follow | wc -l)" -ge 3 ]; do
	tries=$((tries + 1))
	if [ "$tries" -gt 30 ]; then
		echo "The reactor's jobs have not returned."
		cat master.log
		exit 1
	fi
	sleep 1
done
for jid in $(natron events 'salt/job/*/new' --since 1m --no-follow | cut -d/ -f3); do
	show "natron run jobs.lookup_jid $jid --out highstate"
done

show "natron exec '*' grains.get welcomed"
show "natron exec '*' cmd.run 'echo \$(hostname), as \$(id -un)'"
show "natron cloud -d -y demo1 demo2 demo3 --out quiet"

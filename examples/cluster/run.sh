#!/bin/sh
# Starts three stock nats-servers, two masters, a worker and a minion on loopback. It kills a node and then a master,
# shows that jobs and creates go on, and removes everything. The nodes use the ports from $PORT on, and 2000 above.
set -eu

files=$(cd "$(dirname "$0")" && pwd)
bin=${NATRON_TEST_BIN:-$files/../../bin}
PATH=$bin:$bin/tools:$PATH
for program in natron natron-master natron-minion nats-server; do
	if ! command -v $program >/dev/null; then
		echo "$program is missing: run \`make build bin/tools/nats-server\`" >&2
		exit 1
	fi
done
port=${PORT:-14222}
node1=127.0.0.1:$port node2=127.0.0.1:$((port + 1)) node3=127.0.0.1:$((port + 2))
work=$(mktemp -d)
cd "$work"

show() {
	printf '\n$ %s\n' "$*"
	eval "$*"
}

# start NAME COMMAND...: in a session of its own where possible, so that Ctrl-C leaves it to clean up.
start() {
	name=$1
	shift
	$(command -v setsid) "$@" >"$name.log" 2>&1 &
	echo $! >"$name.pid"
}

# end SIGNAL NAME
end() {
	[ -f "$2.pid" ] || return 0
	kill "-$1" "$(cat "$2.pid")" 2>/dev/null || true
	wait "$(cat "$2.pid")" 2>/dev/null || true
	rm "$2.pid"
}

# await COMMAND: for a minute at most.
await() {
	deadline=$(($(date +%s) + 60))
	until eval "$1" >/dev/null 2>&1; do
		if [ "$(date +%s)" -gt "$deadline" ]; then
			echo "Gave up waiting for: $1" >&2
			tail -n 5 ./*.log >&2
			exit 1
		fi
		sleep 0.2
	done
}

made=
finish() {
	[ -z "$made" ] || natron -c master2 cloud -d -y box1 >/dev/null 2>&1 || true
	for name in minion worker master1 master2 node1 node2 node3; do
		end KILL $name
	done
	rm -rf "$work"
}
trap finish EXIT
trap 'exit 130' INT TERM

# Every host has the same files. Only the worker takes the provider.
for host in master1 master2 worker; do
	mkdir $host
	cp "$files"/cloud.* $host
	printf 'root_dir: .\ninterface: 127.0.0.1\nbus_urls: ["%s", "%s", "%s"]\n' "$node1" "$node2" "$node3" >$host/master
done
echo 'worker_providers: [here]' >>worker/master

show "natron-master -c master1 bus-config $node1 node1 >node1.conf"
show "natron-master -c master1 bus-config $node2 node2 >node2.conf"
show "natron-master -c master1 bus-config $node3 node3 >node3.conf"
for host in master2 worker; do
	mkdir -p $host/var/lib/natron
	show "cp -Rp master1/var/lib/natron/secrets $host/var/lib/natron"
done

for node in node1 node2 node3; do
	start $node nats-server -c $node.conf
done
start master1 natron-master -c master1
start master2 natron-master -c master2
start worker natron-master -c worker worker
await '[ "$(cat master?.log worker.log | grep -c "is ready")" = 3 ]'
show "grep -ho '[a-z]* is ready' master1.log master2.log worker.log"

mkdir minion
printf 'id: web1\nroot_dir: .\nmaster: ["%s", "%s", "%s"]\n' "$node3" "$node2" "$node1" >minion/minion
start minion natron-minion -c minion
await "natron -c master1 key -l unaccepted | grep web1"
show "natron -c master1 key -y -a web1"
await "natron -c master2 exec web1 test.ping"
show "natron -c master2 exec web1 test.ping"

echo
echo "Killing the minion's node, $node3, and the first master."
end KILL node3
end KILL master1
await "natron -c master2 exec web1 test.ping"
show "natron -c master2 exec web1 test.echo 'still here'"
await "natron -c master2 cloud -Q"
made=yes
show "natron -c master2 cloud -p scratch box1 --out quiet"
show "natron -c master2 exec box1 test.ping"
show "natron-master -c master2 backup natron.backup"
show "natron -c master2 cloud -d -y box1 --out quiet"
made=

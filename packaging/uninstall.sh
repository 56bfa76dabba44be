#!/bin/sh
# Removes what install.sh puts in $DESTDIR$PREFIX. Configuration and data stay.
set -eu
if [ ! -d "${DESTDIR:-}$PREFIX" ]; then
	echo "Nothing was removed, as there is no folder ${DESTDIR:-}$PREFIX."
	exit 0
fi

# Without their units and programs, these would run on until the next boot, and stay enabled.
if [ -z "${DESTDIR:-}" ]; then
	for unit in natron-master natron-worker natron-minion; do
		if [ "$(systemctl show -P FragmentPath $unit 2>/dev/null)" -ef "$PREFIX/lib/systemd/system/$unit.service" ]; then
			systemctl disable --now $unit
		fi
	done
fi

# A deploy puts its minion in /usr/local/bin or ~/.local/bin too.
if grep -qsF "\"${PREFIX%/}/bin/natron-minion\"" "${DESTDIR:-}/etc/natron/minion.installed" "${DESTDIR:-}${HOME:-}/.config/natron/minion.installed"; then
	echo "Keeping $PREFIX/bin/natron-minion, which is this host's minion; \`natron-minion uninstall\` removes it."
else
	rm -f "${DESTDIR:-}$PREFIX/bin/natron-minion"
fi

cd "${DESTDIR:-}$PREFIX"
rm -f bin/natron bin/natron-master share/man/man1/natron.1 share/man/man1/natron-*.1
for name in natron natron-master natron-minion; do
	rm -f share/bash-completion/completions/$name share/zsh/site-functions/_$name share/fish/vendor_completions.d/$name.fish
done
for unit in master worker minion; do
	rm -f lib/systemd/system/natron-$unit.service
done

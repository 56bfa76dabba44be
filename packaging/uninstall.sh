#!/bin/sh
# Removes what install.sh puts in $DESTDIR$PREFIX. Configuration and data stay.
set -eu
if [ ! -d "${DESTDIR:-}$PREFIX" ]; then
	echo "Nothing was removed, as there is no folder ${DESTDIR:-}$PREFIX."
	exit 0
fi

units='natron-master natron-worker'
# A deploy puts its minion in /usr/local/bin or ~/.local/bin too.
if grep -qsF "\"${PREFIX%/}/bin/natron-minion\"" "${DESTDIR:-}/etc/natron/minion.installed" "${DESTDIR:-}${HOME:-}/.config/natron/minion.installed"; then
	echo "Keeping $PREFIX/bin/natron-minion and its unit, which are this host's minion; \`natron-minion uninstall\` removes that."
else
	units="$units natron-minion"
	rm -f "${DESTDIR:-}$PREFIX/bin/natron-minion"
fi

cd "${DESTDIR:-}$PREFIX"
rm -f bin/natron bin/natron-master share/man/man1/natron.1 share/man/man1/natron-*.1
for name in natron natron-master natron-minion; do
	rm -f share/bash-completion/completions/$name share/zsh/site-functions/_$name share/fish/vendor_completions.d/$name.fish
done
for unit in $units; do
	# Without its unit and program, a service would run on until the next boot, and stay enabled.
	if [ -z "${DESTDIR:-}" ] && [ "$(systemctl show -P FragmentPath $unit 2>/dev/null)" -ef lib/systemd/system/$unit.service ]; then
		systemctl disable --now $unit
	fi
	rm -f lib/systemd/system/$unit.service
done

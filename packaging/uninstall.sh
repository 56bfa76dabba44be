#!/bin/sh
# Removes what install.sh puts in $DESTDIR$PREFIX. Configuration and data stay.
set -eu
if [ ! -d "${DESTDIR:-}$PREFIX" ]; then
	echo "Nothing was removed, as there is no folder ${DESTDIR:-}$PREFIX."
	exit 0
fi

# A deploy puts its minion in /usr/local/bin too.
if grep -qsF "\"${PREFIX%/}/bin/natron-minion\"" "${DESTDIR:-}/etc/natron/minion.installed"; then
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

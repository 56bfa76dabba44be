#!/bin/sh
# Usage: install.sh FROM PROGRAM...
# Puts programs from the folder FROM in $DESTDIR$PREFIX, each with its units, and with its manual pages and completions from $MANUAL.
set -eu
umask 022
from=$1
shift
root=${DESTDIR:-}$PREFIX

case $PREFIX in
/*) ;;
*) echo "PREFIX is '$PREFIX', and must be an absolute path" >&2 && exit 1 ;;
esac

# A running program cannot be written to, but it can be replaced.
put() {
	mkdir -p "${2%/*}"
	cat >"$2.new"
	chmod "$1" "$2.new"
	mv -f "$2.new" "$2"
}

# In a unit, a path with a space is quoted and % is doubled. sed then takes it as a replacement.
bin=$(printf '%s\n' "${PREFIX%/}/bin" | sed 's/%/%%/g; s/[\\&|]/\\&/g')
case $bin in
*' '*) quote='"' ;;
*) quote= ;;
esac

for program; do
	put 755 "$root/bin/$program" <"$from/$program"
	(cd "$MANUAL/$program" && find . -type f) | while read -r file; do
		put 644 "$root/share/$file" <"$MANUAL/$program/$file"
	done
	for unit in "$(dirname "$0")"/systemd/*.service; do
		if grep -Eq "^ExecStart=/usr/bin/$program( |\$)" "$unit"; then
			sed "s|^ExecStart=/usr/bin/$program|ExecStart=$quote$bin/$program$quote|" "$unit" | put 644 "$root/lib/systemd/system/${unit##*/}"
		fi
	done
done

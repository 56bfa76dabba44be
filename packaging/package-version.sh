#!/bin/sh
# Spells the version $1 so that dpkg and rpm put it in order: v1.2.0-rc1 is 1.2.0~rc1, and v1.2.0-3-gabc is 1.2.0+3.gabc.
# One with no number goes before every release, by the time in $SOURCE_DATE_EPOCH.
set -eu
if echo "$1" | grep -Eq '^v?[0-9]+\.[0-9]'; then
	version=${1#v}
else
	version=0.0.0~$(date -u -d "@$SOURCE_DATE_EPOCH" +%Y%m%d%H%M%S).$1
fi
echo "$version" | sed -E 's/-([0-9]+)-(g[0-9a-f]+)/+\1.\2/; s/^([^+]*)-dirty$/\1+0.dirty/; s/^([0-9.]+)-/\1~/; s/[^0-9A-Za-z.+~]/./g'

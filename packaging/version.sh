#!/bin/sh
# Prints the version of the source in the working folder. Outside a checkout it prints nothing, and the programs say what they know.
set -eu
# Without this, git would describe any repository that the source was unpacked in.
[ -e .git ] || exit 0
version=$(git describe --tags --match 'v[0-9]*' --always)
# Unlike `describe --dirty`, this counts new files, which are compiled too.
[ -z "$(git --no-optional-locks status --porcelain --untracked-files=normal)" ] || version=$version-dirty
echo "$version"

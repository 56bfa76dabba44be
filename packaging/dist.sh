#!/bin/sh
# Usage: dist.sh OUT VERSION PLATFORM...
# Fills the folder OUT with archives, packages and their checksums, from what `make dist` has built in bin.
set -eu
umask 022
export LC_ALL=C TZ=UTC
repository=$(cd "$(dirname "$0")/.." && pwd)
packaging=$repository/packaging
mkdir -p "$1"
out=$(cd "$1" && pwd)
version=$2
shift 2

# With the commit's time on every file, the same source gives the same bytes.
[ ! -e "$repository/.git" ] || : "${SOURCE_DATE_EPOCH:=$(git -C "$repository" log -1 --format=%ct)}"
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(date +%s)}" MANUAL="$repository/bin/manual"
PACKAGE_VERSION=$(sh "$packaging/package-version.sh" "$version")
export PACKAGE_VERSION

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# stage PREFIX PLATFORM PROGRAM...
stage() {
	prefix=$1 built=$repository/bin/dist/$2
	shift 2
	DESTDIR=root PREFIX=$prefix sh "$packaging/install.sh" "$built" "$@"
}

stage_docs() {
	mkdir -p "$1/share/doc/natron"
	(cd "$repository" && cp -R README.md CHANGELOG.md docs "$work/$1/share/doc/natron")
	chmod -R u=rwX,go=rX "$1/share/doc"
}

# archive PLATFORM PROGRAM... lists no folders, so that unpacking it over /usr/local leaves their owners and modes alone.
archive() {
	name=natron-$version-$1
	stage /usr/local "$@"
	stage_docs root/usr/local
	mv root/usr/local "$name"
	find "$name" -type f | sort | tar -cf "$name.tar" --owner 0 --group 0 --numeric-owner --mtime "@$SOURCE_DATE_EPOCH" -T -
	gzip -n <"$name.tar" >"$out/$name.tar.gz"
	rm -r root "$name" "$name.tar"
}

# link_salt_name NAME PROGRAM PAGE
link_salt_name() {
	ln -s "$2" "root/usr/bin/$1"
	ln -s "$3.1.gz" "root/usr/share/man/man1/$1.1.gz"
	cp -R "$MANUAL/$1/." root/usr/share
}

stage_salt_links() {
	mkdir -p root/usr/bin root/usr/share/man/man1
	link_salt_name salt natron natron-exec
	link_salt_name salt-cloud natron natron-cloud
	link_salt_name salt-key natron natron-key
	link_salt_name salt-run natron natron-run
	link_salt_name salt-call natron-minion natron-minion-call
	chmod -R u=rwX,go=rX root
}

# add_script FILE SCRIPT writes one of the scripts for a package, after what they all share.
add_script() {
	{
		printf '#!/bin/sh\nset -e\npackage=%s\n' "$package"
		cat "$packaging/scripts/common.sh" "$packaging/scripts/$2"
	} >"$1"
}

# pack PACKAGE NFPM-ARCH makes the .rpm and the .deb of what is staged.
pack() {
	package=$1
	cat "$packaging/nfpm/common.yaml" "$packaging/nfpm/$package.yaml" >nfpm.yaml
	find root/usr/share/man -type f -exec gzip -9n {} +
	for format in rpm deb; do
		[ $format != deb ] || mv root/usr/share/zsh/site-functions root/usr/share/zsh/vendor-completions
		find root -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
		for script in postinstall preremove postremove; do
			add_script $script $format-$script.sh
		done
		PACKAGE_ARCH=$2 "$repository/bin/tools/nfpm" package --packager $format --target "$out" >/dev/null
	done
	rm -r root
}

packages() {
	arch=$(echo "${1#linux-}" | sed s/armv7/arm7/)
	stage /usr "$1" natron
	stage_docs root/usr
	pack natron "$arch"
	for daemon in natron-master natron-minion; do
		stage /usr "$1" $daemon
		mkdir -p root/etc/natron
		pack $daemon "$arch"
	done
}

for platform; do
	case $platform in
	linux-*)
		archive "$platform" natron natron-master natron-minion
		packages "$platform"
		;;
	*) archive "$platform" natron ;;
	esac
done
stage_salt_links
pack natron-salt-links all

cd "$out"
sha256sum natron* >SHA256SUMS

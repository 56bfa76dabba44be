case $1 in
remove) reload ;;
purge)
	if [ -n "$deployed" ]; then
		# The link that starts it may be one that the package made, and would go with the package's record of it.
		enabled=$(systemctl --root="${DPKG_ROOT:-/}" is-enabled "$main" || true)
		deb-systemd-helper purge "$main" >/dev/null || true
		[ "$enabled" != enabled ] || systemctl --root="${DPKG_ROOT:-/}" --quiet enable "$main" || true
		exit 0
	fi
	deb-systemd-helper purge $units >/dev/null || true
	# The keys cannot be made again, and machines that are still billed are on record there.
	for kept in /etc/natron /var/lib/natron; do
		[ -z "$(ls -A "${DPKG_ROOT:-}$kept" 2>/dev/null)" ] || echo "$package: keeping $kept, which is yours to remove"
	done
	;;
esac

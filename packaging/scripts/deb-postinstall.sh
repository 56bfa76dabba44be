case $1 in
configure | abort-upgrade | abort-deconfigure | abort-remove) ;;
*) exit 0 ;;
esac
if [ -n "$deployed" ]; then
	say_deployed
	exit 0
fi

# At the first install, was-enabled is true. After that, it is what the administrator chose.
if deb-systemd-helper --quiet was-enabled "$main"; then
	deb-systemd-helper enable "$main" >/dev/null || true
fi
for unit in $units; do
	deb-systemd-helper update-state "$unit" >/dev/null || true
done

reload
if run_by_the_minion; then
	say_how_to_restart
elif systemd_runs; then
	for unit in $units; do
		if systemctl --quiet is-enabled "$unit" || systemctl --quiet is-active "$unit"; then
			deb-systemd-invoke restart "$unit" >/dev/null || true
		fi
	done
fi

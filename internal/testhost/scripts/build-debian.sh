# Runs inside the new Debian root when it is built, with the password's hash as $1.
for user in admin ops plain; do
	useradd --create-home --shell /bin/bash "$user"
done
for user in root admin ops plain; do
	usermod --password "$1" "$user"
done
printf '%s\n' 'admin ALL=(ALL:ALL) NOPASSWD: ALL' 'ops ALL=(ALL:ALL) ALL' >/etc/sudoers.d/accounts
chmod 440 /etc/sudoers.d/accounts
sed -i 's/pam_unix.so nullok/& nodelay/' /etc/pam.d/common-auth

# Nothing of the building machine stays, and nothing reaches for a network.
rm -f /etc/ssh/ssh_host_* /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/resolv.conf
: >/etc/resolv.conf
: >/etc/machine-id
rm -r /etc/systemd/system/timers.target.wants /etc/systemd/system/getty.target.wants
systemctl mask --quiet console-getty.service sys-kernel-debug.mount sys-kernel-tracing.mount \
	sys-kernel-config.mount sys-fs-fuse-connections.mount dev-hugepages.mount proc-sys-fs-binfmt_misc.automount

# Until systemd-user-sessions has run, only root may log in.
mkdir /etc/systemd/system/ssh.service.d
printf '%s\n' '[Unit]' 'After=systemd-user-sessions.service' >/etc/systemd/system/ssh.service.d/logins.conf

touch /etc/cloud/cloud-init.disabled
cat >/etc/cloud/cloud.cfg.d/99-test-host.cfg <<CONFIG
datasource_list: [NoCloud]
network: {config: disabled}
locale: false
resize_rootfs: false
growpart: {mode: "off"}
apt: {preserve_sources_list: true}
ssh_genkeytypes: [ed25519]
ssh: {emit_keys_to_console: false}
CONFIG

echo 'rc_sys="lxc"' >>/etc/rc.conf
rm /etc/runlevels/sysinit/* /etc/runlevels/default/cloud-* /etc/runlevels/default/dbus

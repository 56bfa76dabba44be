# Process 1 of a test host at every boot. $1 is the host's kind.
set -e
kind=$1
files=/etc/testhost

authorize() {
	mkdir -p -m 700 "$2/.ssh"
	cp $files/authorized_keys "$2/.ssh/"
	chown -R "$1:$1" "$2/.ssh"
}

# sshd takes the first value that it reads, so a default goes in only if the test set none.
sshd_default() {
	grep -qri "^[[:space:]]*$1" /etc/ssh/sshd_config /etc/ssh/sshd_config.d || sed -i "1i $1 $2" /etc/ssh/sshd_config
}

reboot_with() {
	rm /sbin/reboot
	printf '#!/bin/sh\n%s\n' "$1" >/sbin/reboot
	chmod +x /sbin/reboot
}

prepare_busybox() {
	/bin/busybox --install -s
	dropbearconvert openssh dropbear $files/host_key "/etc/dropbear/dropbear_${KEY_TYPE}_host_key"
	authorize root /root
}

prepare_debian() {
	cp $files/host_key "/etc/ssh/ssh_host_${KEY_TYPE}_key"
	cp $files/host_key.pub "/etc/ssh/ssh_host_${KEY_TYPE}_key.pub"
	authorize root /root
	for user in admin ops plain; do
		authorize $user /home/$user
	done
	case $kind in
	openssh) reboot_with 'kill 1' ;;
	openrc) reboot_with 'openrc-shutdown --reboot now' ;;
	cloud-init) rm /etc/cloud/cloud-init.disabled ;;
	esac
}

# A shell that waits reaps every orphan. Busybox's reboot asks with SIGTERM.
stand_in_for_init() {
	set +e
	trap 'exit 129' TERM
	"$@" &
	mkfifo /run/idle
	while :; do
		read -r _ </run/idle &
		wait
	done
}

if [ ! -e $files/booted ]; then
	if [ "$kind" = busybox ]; then prepare_busybox; else prepare_debian; fi
	sh -e $files/setup
	if [ "$kind" != busybox ]; then
		sshd_default PermitRootLogin yes
		sshd_default PasswordAuthentication "$PASSWORDS"
	fi
	: >$files/booted
fi
sh -e $files/on-boot

keys_only=
[ "$PASSWORDS" = yes ] || keys_only=-s
unset PASSWORDS KEY_TYPE
case $kind in
busybox) stand_in_for_init dropbear -F -E $keys_only ;;
openssh) mkdir -p /run/sshd && stand_in_for_init /usr/sbin/sshd -D -e ;;
openrc) exec /sbin/openrc-init ;;
*) exec /lib/systemd/systemd ;;
esac

# Runs in the folder of a new busybox root, with the password's hash as $1.
# The root may be for another CPU, so none of its programs run here.
mkdir -p root sbin etc/dropbear usr/local/bin var/log var/tmp
chmod 700 root
chmod 1777 var/tmp
ln -sfn /run var/run
ln -s busybox bin/sh
echo 'root:x:0:0:root:/root:/bin/sh' >etc/passwd
echo 'root:x:0:' >etc/group
echo "root:$1:19000:0:99999:7:::" >etc/shadow
chmod 600 etc/shadow
echo /bin/sh >etc/shells
rm -rf etc/apt etc/dpkg etc/resolv.conf var/lib/apt var/lib/dpkg var/cache/*

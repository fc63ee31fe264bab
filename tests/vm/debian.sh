#!/usr/bin/env bash
# usage: debian.sh IMAGE
# Makes a disk with a fresh Debian 12, systemd and the servers that walk.sh puts under tandem.
set -euo pipefail
readonly image=$1 mirror=${TANDEM_VM_MIRROR:-http://deb.debian.org/debian}
readonly packages=(
  systemd-sysv dbus libpam-systemd udev apparmor logrotate rsyslog procps iproute2 sudo curl jq socat
  nginx apache2 lighttpd redis-server memcached haproxy bind9 bind9-dnsutils openssh-server
  beanstalkd libcapstone4 libdw1 libfmt9 libyaml-cpp0.7
)
# Three of them want port 80, and a step of the walk starts the one that it is about.
readonly services=(nginx apache2 lighttpd redis-server memcached haproxy named ssh beanstalkd)
[[ ! $image -nt ${BASH_SOURCE[0]} ]] || exit 0

# shellcheck disable=SC2016 # mmdebstrap gives each hook the new root.
mmdebstrap --quiet --variant=minbase --format=ext2 --include="${packages[*]}" \
  --customize-hook='echo tandem-test >"$1/etc/hostname"' \
  --customize-hook='echo 127.0.0.1 localhost tandem-test >"$1/etc/hosts"' \
  --customize-hook='echo nameserver 127.0.0.1 >"$1/etc/resolv.conf"' \
  --customize-hook='chroot "$1" systemctl --quiet disable '"${services[*]}" \
  bookworm "$image.new" "$mirror"
truncate --size=+1G "$image.new"
resize2fs -f "$image.new" >/dev/null
mv "$image.new" "$image"

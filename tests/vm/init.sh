#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the emulated machine. The folder that the host shares as "job" says what to do.
set -e
/bin/busybox --install -s /bin
mkdir -p /root /host /changes
mount -t devtmpfs none /dev
# Some modules need a CPU feature, and have a plain twin.
for module in /modules/*; do insmod "$module" 2>/dev/null || true; done
share() { mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"; }

if [ -e /dev/vda ]; then
  mount -t ext4 /dev/vda /root
else
  share host /host ro,cache=loose
  mount -t tmpfs none /changes
  mkdir /changes/upper /changes/work
  mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work none /root
fi
mkdir -p /root/job
share job /root/job rw

if [ -e /dev/vda ]; then
  printf '[Unit]\nAfter=multi-user.target\n[Service]\nExecStart=/job/run\nIgnoreSIGPIPE=no\n' \
    >/root/etc/systemd/system/job.service
  exec switch_root /root /lib/systemd/systemd
fi

mount -t proc none /root/proc
mount -t sysfs none /root/sys
mount -t tracefs none /root/sys/kernel/tracing
mount --move /dev /root/dev
mkdir /root/dev/pts /root/dev/shm
mount -t devpts -o ptmxmode=666 none /root/dev/pts
mount -t tmpfs none /root/dev/shm
ln -s /proc/self/fd /root/dev/fd
for stream in 0:in 1:out 2:err; do ln -s "/proc/self/fd/${stream%:*}" "/root/dev/std${stream#*:}"; done
mkdir /root/scratch
mount -t tmpfs none /root/scratch
ip link set lo up
export TMPDIR=/scratch
# A shell as pid 1 reaps the orphans.
exec switch_root /root /bin/sh -c 'setsid /job/run; exit'

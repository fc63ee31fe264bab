#!/usr/bin/env bash
# usage: boot.sh KERNEL_FOLDER DISK|- JOB_FOLDER COMMAND...
# Runs the command as root in an emulated machine without a network, and ends with its status. The
# machine boots systemd from the disk, or for "-" has the host's files. It changes neither.
set -euo pipefail
readonly kernel=$1 disk=$2 job=$3 command=("${@:4}")
readonly time_limit=${TANDEM_VM_TIME_LIMIT:-2h}

{
  echo '#!/bin/bash'
  [[ $disk != - ]] || printf 'cd %q && export PATH=%q\n' "$PWD" "$PATH"
  for name in "${!TANDEM_TEST_@}"; do printf 'export %s=%q\n' "$name" "${!name}"; done
  echo "${command[*]@Q} </dev/null 2>&1 | cat >/dev/vport*p1"
  # shellcheck disable=SC2016 # It is for the machine's shell.
  echo 'echo "${PIPESTATUS[0]}" >/job/status; echo o >/proc/sysrq-trigger; sleep 60'
} >"$job/run"
chmod +x "$job/run"
rm -rf "$job/status" "$job/initramfs"

mkdir -p "$job/initramfs/"{bin,dev}
cp /bin/busybox "$job/initramfs/bin"
cp -r "$kernel/modules" "$job/initramfs"
cp "$(dirname "${BASH_SOURCE[0]}")/init.sh" "$job/initramfs/init"
(cd "$job/initramfs" && find . | busybox cpio -o -H newc 2>/dev/null) >"$job/initrd"

if [[ $disk == - ]]; then
  root=(-virtfs "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap")
else
  root=(-drive "file=$disk,format=raw,if=virtio,snapshot=on")
fi
timeout --foreground "$time_limit" qemu-system-x86_64 -accel tcg -cpu max,la57=off -smp 2 -m 4G \
  -nic none -nodefaults -display none -no-reboot -device virtio-rng-pci "${root[@]}" \
  -virtfs "local,path=$job,mount_tag=job,security_model=none" -serial "file:$job/console" \
  -device virtio-serial -chardev file,id=output,path=/dev/stdout \
  -device virtserialport,chardev=output \
  -kernel "$kernel/vmlinuz" -initrd "$job/initrd" \
  -append 'console=ttyS0 panic=-1 mitigations=off systemd.wants=job.service' </dev/null |
  cat || true
if [[ ! -s $job/status ]]; then
  tail -n 40 "$job/console"
  echo "vm: the machine has ended before the command" >&2
  exit 1
fi
exit "$(<"$job/status")"

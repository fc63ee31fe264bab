#!/usr/bin/env bash
# usage: kernel.sh SUITE FOLDER
# Leaves the kernel of a Debian suite in the folder as vmlinuz, with the modules that reach a root.
set -euo pipefail
readonly suite=$1 folder=$2 mirror=${TANDEM_VM_MIRROR:-http://deb.debian.org/debian}
readonly wanted_modules=(virtio_pci virtio_blk virtio_rng virtio_console 9p 9pnet_virtio overlay crc32c ext4)
[[ ! -e $folder/vmlinuz ]] || exit 0

readonly work=$folder/download
rm -rf "$folder"
mkdir -p "$work/lists/partial" "$folder/modules"
cd "$work"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >sources.list
readonly own_state=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Dir::State::status=/dev/null
  -o "APT::Sandbox::User=$(id -un)")
apt-get "${own_state[@]}" update
# Newer kernels are split into several packages, which all have the version in their names.
apt-cache "${own_state[@]}" depends --recurse --important linux-image-amd64 |
  grep -E '^linux-[a-z]+-[0-9].*-amd64$' | xargs apt-get "${own_state[@]}" download
for package in *.deb; do dpkg-deb --extract "$package" root; done

[[ -e root/lib ]] || ln -s usr/lib root/lib
release=$(ls root/lib/modules)
depmod --basedir root "$release"
modprobe --config /dev/null --dirname root --set-version "$release" --all --show-depends \
  "${wanted_modules[@]}" | awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", count++, $2 }' |
  while read -r position module; do
    xz --decompress --force --stdout "$module" >"$folder/modules/$position-$(basename "$module" .xz)"
  done
find root -type f -name 'vmlinuz*' -exec cp {} "$folder/vmlinuz" \; -quit
rm -r "$work"

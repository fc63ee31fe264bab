#!/usr/bin/env bash
# usage: run.sh BUILD_FOLDER [tests | walk [STEP...] | COMMAND...]
# What `./dev vm` does, once all is built. Kernels and disks are kept in the build folder.
set -euo pipefail
scripts=$(realpath "$(dirname "$0")")
build=$(realpath "$1")
readonly scripts build store=$build/vm job=$build/vm/job-$$
shift
# The oldest kernel that tandem claims, that of Debian 12, and the newest that Debian has released.
read -ra suites <<<"${TANDEM_VM_KERNELS:-bullseye bookworm trixie-backports}"
readonly first_release=989fa47

mkdir -p "$job"
trap 'rm -rf "$job"' EXIT

boot() {
  echo "vm: $1: ${*:3}"
  "$scripts/kernel.sh" "$1" "$store/$1" && "$scripts/boot.sh" "$store/$1" "$2" "$job" "${@:3}"
}

on_each_kernel() {
  local suite status=0
  for suite in "${suites[@]}"; do boot "$suite" - "$@" || status=1; done
  return $status
}

walk() {
  if [[ ! -e $store/first ]]; then
    mkdir -p "$job/source" "$job/built"
    git archive $first_release | tar -xC "$job/source"
    TANDEM_BUILD_DIR=build "$job/source/dev" package >/dev/null
    mv "$job"/source/build/tandem_*.deb "$job/built"
    mv "$job/built" "$store/first"
  fi
  "$scripts/debian.sh" "$store/debian.img"
  cp -r "$store/first" "$build"/tandem_*.deb "$scripts"/{walk,services}.sh "$job"
  boot bookworm "$store/debian.img" /job/walk.sh "$@"
}

case ${1:-} in
  '')
    on_each_kernel "$scripts/tests.sh" "$build"
    walk
    ;;
  tests) on_each_kernel "$scripts/tests.sh" "$build" ;;
  walk) walk "${@:2}" ;;
  *) on_each_kernel "$@" ;;
esac

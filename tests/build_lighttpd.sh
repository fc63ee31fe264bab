#!/bin/bash
# build_lighttpd.sh FOLDER NAME COMPILER FLAGS: builds Debian's source of lighttpd as
# FOLDER/NAME/build/lighttpd, which loads its modules from beside it. It needs no root, and leaves
# the system's own apt lists alone.
set -euo pipefail

mkdir -p "$1"/{lists/partial,cache}
cd "$1"
exec 9>lock
flock 9

if [[ ! -d source ]]; then
  # shellcheck disable=SC2016  # apt fills these in.
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Label: Debian' 'Component: main' | sort -u >sources.list
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/nonexistent
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" source --download-only lighttpd
  dpkg-source -q -x lighttpd_*.dsc source
fi

[[ -e $2/build.ninja ]] ||
  cmake -S source -B "$2" -G Ninja --log-level=ERROR -Wno-dev -DWITH_PCRE2=OFF -DWITH_ZLIB=OFF \
    -DCMAKE_C_COMPILER="$3" -DCMAKE_C_FLAGS="$4 -w" \
    -DCMAKE_INSTALL_PREFIX="$PWD/$2" -DLIGHTTPD_MODULES_DIR=build >/dev/null
ninja -C "$2" --quiet lighttpd mod_accesslog mod_dirlisting

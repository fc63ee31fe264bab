#!/usr/bin/env bash
# tests/demo.sh BUILD: a healthy server runs under tandem, and then an attack on one replica fails.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
PATH=$(realpath "$1")/bin:$PATH:/usr/sbin
folder=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$folder"' EXIT
chmod 755 "$folder"
cd "$folder"

step() { printf '\n== %s\n' "$*"; }

show_and_run() {
  echo "\$ $*" >&2
  exec "$@"
}

await() {
  for _ in {1..200}; do
    "$@" && return
    sleep 0.05
  done
  echo "demo: gave up on: $*" >&2
  return 1
}

step "Debian's lighttpd serves a page as two replicas"
echo "Hello from two replicas that agree." >index.html
cat >lighttpd.conf <<END
server.bind = "$folder/socket"
server.document-root = "$folder"
server.upload-dirs = ("$folder")
server.errorlog = "$folder/error.log"
END
show_and_run tandem run --stats stats.json -- lighttpd -D -f lighttpd.conf &
await curl --silent --fail --max-time 5 --unix-socket socket http://localhost/index.html
kill -INT $!
wait $!
echo "It stopped cleanly. Its calls by route:" \
  "$(tr -d ' \n' <stats.json | grep -o '"calls":{[^}]*}' | head -n 1 | cut -d: -f2-)"

step "An attacker hands a program an address that is valid in the leader only"
cc -D_GNU_SOURCE -g -I "$root" -o misbehave "$root/tests/fixtures/driven/misbehave.c"
mkfifo input
show_and_run tandem run --pid-file pid -- ./misbehave write <input >output &
exec 3>input
await grep -qs ready output
grep -m 1 /misbehave "/proc/$(<pid)/maps" | cut -d- -f1 >&3
status=0
wait $! || status=$?
if ((status != 121)) || grep -q stolen output; then
  echo "demo: the attack was not stopped (status $status)" >&2
  exit 1
fi
printf '\ntandem ended with status %d, and the stolen data was never written.\n' $status

# shellcheck shell=bash
# packages: rsync
# rsync's daemon sends a folder from a chroot.
mkdir pub
seq 20000 >pub/f.txt
printf '%s\n' "log file = $D/rsync.log" 'reverse lookup = no' '[pub]' "path = $D/pub" >rsyncd.conf
serve rsync --daemon --no-detach --address 127.0.0.1 --port "$PORT" --config rsyncd.conf </dev/null
fetch() { rsync -Irz "rsync://127.0.0.1:$PORT/pub" got && cmp got/f.txt pub/f.txt; }
load_sessions fetch
stop 20

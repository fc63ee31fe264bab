# tandem run -c configs/lighttpd.yaml
#
# Send signals to tandem: SIGUSR1 reloads, SIGHUP reopens the logs, SIGINT stops gracefully.
version: 1
# -D keeps lighttpd in the foreground.
command: [/usr/sbin/lighttpd, -D, -f, /etc/lighttpd/lighttpd.conf]
replicas: 2
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
# Lua seeds and hashes by heap addresses, so mod_magnet needs `same`.
heap: diverse
# No byte leaves before the replicas agree on it. `socket-rw` is faster, and checks replies after
# they are sent.
policy: server
# For systemd and /healthz, since it sends no notification of its own.
ready: listening
reload_signal: USR1

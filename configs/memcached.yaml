# tandem run -c configs/memcached.yaml
#
# SIGTERM to tandem stops it. The threads take turns, so more of them add no throughput.
version: 1
# memcached reads no config file. These are the flags of Debian's /etc/memcached.conf.
command: [/usr/bin/memcached, -m, "64", -p, "11211", -u, memcache, -l, 127.0.0.1, -t, "4"]
replicas: 2
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
# No byte leaves before the replicas agree on it. `fast` checks replies after they are sent.
policy: server
# For systemd and /healthz, since it sends no notification of its own.
ready: listening

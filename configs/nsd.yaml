# tandem run -c configs/nsd.yaml
#
# nsd-control works as usual, since it talks to a socket.
version: 1
command: [/usr/sbin/nsd, -d, -P, ""]
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
# Its database, and the tasks and counters that its processes share.
shared_files: [nsd.db, '*/nsd-xfr-*/*']

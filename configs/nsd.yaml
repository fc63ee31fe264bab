# tandem run -c configs/nsd.yaml
#
# nsd-control works as usual, since it talks to a socket.
version: 1
command: [/usr/sbin/nsd, -d, -P, ""]
layout: shuffled
# A secondary with many zones picks the connection for a transfer by its address. A primary can take
# `diverse`.
heap: same
# Its database, and the tasks and counters that its processes share.
shared_files: [nsd.db, '*/nsd-xfr-*/*']

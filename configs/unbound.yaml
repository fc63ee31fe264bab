# tandem run -c configs/unbound.yaml
#
# SIGHUP to tandem reloads.
version: 1
command: [/usr/sbin/unbound, -d, -p]
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse

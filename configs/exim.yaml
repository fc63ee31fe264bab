# tandem run -c configs/exim.yaml
#
# Exim's setuid bit has no effect under tandem, so the daemon cannot become root again for a delivery.
# Leave deliveries to other users to a queue runner that starts as root.
version: 1
command: [/usr/sbin/exim4, -bdf, -q30m]
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
ready: listening

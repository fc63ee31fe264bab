# tandem run -c configs/dovecot.yaml
#
# Its login, authentication and mail processes are all replicated.
version: 1
command: [/usr/sbin/dovecot, -F]
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse

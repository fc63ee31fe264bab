# tandem run -c configs/exim.yaml
version: 1
command: [/usr/sbin/exim4, -bdf, -q30m]
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
ready: listening
# The daemon drops root, and gets it back for each delivery by running its own file again.
setuid: on
# Its records of when to retry and whom it waits for have uninitialised padding. No client gets them.
unchecked_files: ['*/exim4/db/*']

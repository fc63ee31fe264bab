# tandem run -c configs/varnish.yaml
#
# The manager and its child are replicated, and the C compiler that they run on the VCL is not.
version: 1
command: [/usr/sbin/varnishd, -F, -a, ":6081", -T, "localhost:6082", -f, /etc/varnish/default.vcl]
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
ready: listening
# gcc allocates by its addresses. Debian's varnishd runs it as x86_64-linux-gnu-gcc.
unreplicated: ['/usr/bin/*gcc*']
# Its log and its counters, for varnishlog and varnishstat.
shared_files: ['*/_.vsm_mgt/*', '*/_.vsm_child/*']
# Each set of counters names its description by an address, in its own file and in the index.
logs: ['*/_.vsm_mgt/_.Stat*', '*/_.vsm_child/_.Stat*', '*/_.vsm_child/_.VSC_cluster.*']
unchecked_files: ['*/_.vsm_mgt/_.index', '*/_.vsm_child/_.index']

# tandem run -c configs/unbound.yaml
#
# SIGHUP to tandem reloads.
version: 1
command: [/usr/sbin/unbound, -d, -p]
layout: shuffled
# Unbound chooses among its TCP connections to one server by their addresses. Without `tcp-upstream`
# and TLS to other servers, it seldom has several, and can take `diverse`.
heap: same

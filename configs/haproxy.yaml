# tandem run -c configs/haproxy.yaml
#
# Send signals to tandem: SIGUSR2 reloads, SIGUSR1 stops gracefully.
# The threads take turns, so a high `nbthread` adds no throughput.
version: 1
# -W adds the master process that reloads, and -db keeps it in the foreground.
command: [/usr/sbin/haproxy, -W, -db, -f, /etc/haproxy/haproxy.cfg]
replicas: 2
# No byte leaves before the replicas agree on it.
policy: server

# tandem run -c configs/haproxy.yaml
#
# Send signals to tandem: SIGUSR2 reloads, SIGUSR1 stops gracefully.
# The threads take turns, so a high `nbthread` adds no throughput.
version: 1
# -Ws adds the master process, which reloads and notifies systemd. -db keeps it in the foreground.
command: [/usr/sbin/haproxy, -Ws, -db, -f, /etc/haproxy/haproxy.cfg]
replicas: 2
# No byte leaves before the replicas agree on it.
policy: server
reload_signal: USR2

# tandem run -c configs/nginx.yaml
#
# Send signals to tandem: SIGHUP reloads, SIGUSR1 reopens the logs, SIGQUIT stops gracefully.
# The workers share memory, so they take turns: more than two of them add no throughput.
# docs/threads.md says when they can be declared independent instead.
version: 1
command: [/usr/sbin/nginx, -c, /etc/nginx/nginx.conf, -g, "daemon off;"]
replicas: 2
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
# nginx opens and closes a file for each request, which this preset and `fast` keep off ptrace.
# Under this one, no byte leaves before the replicas agree on it.
policy: server
# For systemd and /healthz, since it sends no notification of its own.
ready: listening

# runuser -u redis -- tandem run -c configs/redis.yaml
#
# Redis does not drop root by itself. SIGTERM to tandem saves the data and stops.
version: 1
# Debian's redis.conf would have Redis go to the background, and not notify systemd.
command: [/usr/bin/redis-server, /etc/redis/redis.conf, --daemonize, "no", --supervised, auto]
replicas: 2
# Redis orders blocked clients by their addresses, so `diverse` raises an alarm when two time out at once.
heap: same
# No byte leaves before the replicas agree on it. A reply that holds an address, such as that of
# DEBUG OBJECT or of Lua's tostring({}), is a divergence and stops the server.
policy: server

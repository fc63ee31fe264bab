# tandem run -c configs/apache.yaml
#
# For the event and the prefork module alike. Send signals to tandem: SIGUSR1 reloads, SIGTERM stops.
# Mapping a file always takes lockstep, so `EnableMMAP Off` in Apache's config saves time.
version: 1
# Debian's apache2.conf needs the variables and the folders that this script makes, as apachectl does.
command:
  - /bin/sh
  - -c
  - >-
    . /etc/apache2/envvars && mkdir -p "$APACHE_RUN_DIR" &&
    install -d -o "$APACHE_RUN_USER" "$APACHE_RUN_DIR/socks" "$APACHE_LOCK_DIR" &&
    exec /usr/sbin/apache2 -DFOREGROUND -f /etc/apache2/apache2.conf
replicas: 2
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
# Lua seeds and hashes by heap addresses, so mod_lua needs `same`.
heap: diverse
# No byte leaves before the replicas agree on it.
policy: server
# For systemd and /healthz, since it sends no notification of its own.
ready: listening
reload_signal: USR1

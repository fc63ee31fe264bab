# tandem run -c configs/apache-tls.yaml
#
# Apache with mod_ssl, mod_http2 or a proxy. Send signals to tandem: SIGUSR1 reloads, SIGTERM stops.
# Set `EnableMMAP Off` in Apache's config if served files are overwritten in place: the replicas would
# encrypt different bytes.
version: 1
# Debian's apache2.conf needs the variables and the folders that this script makes, as apachectl does.
command:
  - /bin/sh
  - -c
  - >-
    . /etc/apache2/envvars && mkdir -p "$APACHE_RUN_DIR" &&
    install -d -o "$APACHE_RUN_USER" "$APACHE_RUN_DIR/socks" "$APACHE_LOCK_DIR" &&
    exec /usr/sbin/apache2 -DFOREGROUND -f /etc/apache2/apache2.conf
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
policy: server
ready: listening
reload_signal: USR1

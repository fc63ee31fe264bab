# shellcheck shell=bash
# packages: squid
# Squid proxies a file from a local origin.
start_origin
chown proxy .
cat >squid.conf <<END
http_port 127.0.0.1:$PORT
acl origin dst 127.0.0.1
http_access allow origin
http_access deny all
visible_hostname localhost
dns_nameservers 127.0.0.1
udp_incoming_address 127.0.0.1
pinger_enable off
pid_filename none
cache_log $D/cache.log
access_log daemon:$D/access.log
coredump_dir $D
shutdown_lifetime 0 seconds
END
serve squid -N -f "$D/squid.conf"
url=http://127.0.0.1:$((PORT + 1))/f.txt
fetch() { curl -fsS -m 20 -x "127.0.0.1:$PORT" "$url" | cmp - www/f.txt; }
await fetch
echo "wrk.path = '$url'" >proxy.lua
load_http "http://127.0.0.1:$PORT/" -s proxy.lua
stop

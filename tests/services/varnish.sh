# shellcheck shell=bash
# packages: varnish
# Varnish fetches a file from a local origin, serves it from its cache, and counts that.
start_origin
serve varnishd -F -n "$D/v" -a "127.0.0.1:$PORT" -b "127.0.0.1:$((PORT + 1))" -T none -s malloc,16m
await get /f.txt
curl -fsS -m 20 -D head "http://127.0.0.1:$PORT/f.txt" | cmp - www/f.txt
grep -Eiq '^x-varnish: [0-9]+ [0-9]+' head
load_http "http://127.0.0.1:$PORT/f.txt"
varnishstat -n "$D/v" -1 -f MAIN.cache_hit | grep -Eq 'cache_hit +[1-9]'
stop 64

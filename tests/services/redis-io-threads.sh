# shellcheck shell=bash
# packages: redis-server redis-tools
# Redis's I/O threads wait for work in counting loops.
serve redis-server --bind 127.0.0.1 --port "$PORT" --save '' --io-threads 2 >log
timeout 40 redis-benchmark -p "$PORT" -t set -n 2000 -c 50 -q >load.txt
stop

# shellcheck shell=bash disable=SC2154
# packages: redis-server redis-tools
# Redis's own report of a crash, which is full of addresses, reaches its log.
ulimit -c 0
serve redis-server --bind 127.0.0.1 --port "$PORT" --save '' --logfile redis.log --enable-debug-command yes \
  --crash-memcheck-enabled no
redis-cli -p "$PORT" debug segfault || :
wait "$pid" || :
grep -A9 'STACK TRACE' redis.log | grep -q debugCommand

# shellcheck shell=bash disable=SC2154
# packages: postgresql
# PostgreSQL, with its default shared memory, passes pgbench.
bin=$(echo /usr/lib/postgresql/*/bin)
as_postgres=(setpriv --reuid postgres --regid postgres --clear-groups)
chown postgres .
"${as_postgres[@]}" "$bin/initdb" -A trust -N data >initdb.txt
serve "${as_postgres[@]}" "$bin/postgres" -D data -h 127.0.0.1 -p "$PORT" -k '' -c log_min_messages=fatal
export PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=postgres
await "$bin/pg_isready" -q
"$bin/pgbench" -qi 2>init.txt
"$bin/pgbench" -c 4 -T "$seconds" >load.txt 2>&1
grep -q 'failed transactions: 0' load.txt
"$bin/psql" -qc checkpoint
report_rate "$(awk '/^tps/ { print $3 }' load.txt)"
stop

# shellcheck shell=bash
# packages: sqlite3
# Two processes of one program share a SQLite database in WAL mode.
"${RUN[@]}" bash -ec 'sqlite3 db "pragma journal_mode=wal; create table t(n)" >/dev/null
  for writer in 1 2; do seq -f "insert into t values(%g);" 100 | sqlite3 -cmd ".timeout 20000" db & done; wait'
[[ $(sqlite3 db 'select sum(n) from t') == 10100 ]]

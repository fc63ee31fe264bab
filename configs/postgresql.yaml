# runuser -u postgres -- tandem run -c configs/postgresql.yaml
#
# All of PostgreSQL's processes share memory, so they take turns and use one core.
version: 1
command:
  - /usr/lib/postgresql/15/bin/postgres
  - --config-file=/etc/postgresql/15/main/postgresql.conf
layout: shuffled
ready: listening
# It writes pointers to its cache of the catalog, and uninitialised padding to its log of changes and
# its temporary files. These get the leader's bytes, so trust whoever may read them or stream that log.
unchecked_files: ['*/pg_wal/*', '*/pgsql_tmp/*', 'pg_internal.init*']

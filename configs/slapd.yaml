# tandem run -c configs/slapd.yaml
#
# Stop the server before slapcat or slapadd, since even a reader writes to LMDB's table of locks.
version: 1
command: [/usr/sbin/slapd, -d, "0", -h, "ldap:/// ldapi:///", -u, openldap, -g, openldap, -F, /etc/ldap/slapd.d]
layout: shuffled
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
heap: diverse
ready: listening
# It takes SIGHUP as an order to stop.
reload_signal: none
# With `envflags writemap`, data.mdb must be named here too.
shared_files: [lock.mdb]
# That table names each reader by the address of its thread.
logs: [lock.mdb]

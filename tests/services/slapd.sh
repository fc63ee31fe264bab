# shellcheck shell=bash
# packages: slapd ldap-utils
# OpenLDAP stores entries in LMDB and finds them.
mkdir db
cat >slapd.conf <<END
include /etc/ldap/schema/core.schema
modulepath /usr/lib/ldap
moduleload back_mdb
database mdb
suffix o=test
rootdn cn=admin,o=test
rootpw pw
directory $D/db
END
url=ldap://127.0.0.1:$PORT
serve slapd -d 0 -f slapd.conf -h "$url"
printf 'dn: o=test\nobjectClass: organization\no: test\n' | ldapadd -x -H "$url" -D cn=admin,o=test -w pw >/dev/null
search() { ldapsearch -x -H "$url" -b o=test | grep -qx 'o: test'; }
load_sessions search
stop

# shellcheck shell=bash
# packages: nsd bind9-dnsutils dnsperf
# NSD serves a zone from its database.
write_zone
chown nsd .
cat >nsd.conf <<END
server:
  ip-address: 127.0.0.1@$PORT
  zonesdir: "$D"
  database: "$D/nsd.db"
  rrl-ratelimit: 0
  pidfile: ""
  zonelistfile: "$D/zone.list"
  xfrdfile: "$D/xfrd.state"
  xfrdir: "$D"
remote-control:
  control-enable: no
zone:
  name: example.test
  zonefile: zone
END
serve nsd -d -c "$D/nsd.conf"
check_dns
load_dns
stop

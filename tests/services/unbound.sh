# shellcheck shell=bash disable=SC2154
# packages: unbound bind9-dnsutils dnsperf
# Unbound answers from a local zone, before and after a reload.
cat >u.conf <<END
server:
  interface: 127.0.0.1@$PORT
  outgoing-interface: 127.0.0.1
  do-ip6: no
  directory: "$D"
  chroot: ""
  pidfile: ""
  use-syslog: no
  local-zone: "." refuse
  local-zone: "example.test." static
  local-data: "www.example.test. A 192.0.2.7"
END
serve unbound -d -c "$D/u.conf"
check_dns
kill -HUP "$pid"
sleep 0.5
await resolves
load_dns
stop

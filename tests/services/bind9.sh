# shellcheck shell=bash
# packages: bind9 bind9-dnsutils dnsperf
# BIND serves its zone, and survives refusing an update.
write_zone
chown bind .
cat >named.conf <<END
options { directory "$D"; pid-file none; session-keyfile none; listen-on port $PORT { 127.0.0.1; }; listen-on-v6 { none; };
  recursion no; notify no; dnssec-validation no; };
controls { };
zone "example.test" { type primary; file "zone"; };
END
serve named -4 -g -u bind -c "$D/named.conf"
check_dns
# BIND logs a refused update with the address of its client object.
printf '%s\n' "server 127.0.0.1 $PORT" 'zone example.test' 'update add x.example.test 60 A 192.0.2.9' send |
  nsupdate -t 20 2>&1 | grep -q REFUSED
load_dns
stop

# shellcheck shell=bash
# packages: dnsmasq-base bind9-dnsutils dnsperf
# dnsmasq answers from its own records.
serve dnsmasq -k -C /dev/null -p "$PORT" -a 127.0.0.1 --bind-interfaces --no-resolv --no-hosts --pid-file= \
  --log-facility=- --host-record=www.example.test,192.0.2.7
check_dns
load_dns
stop

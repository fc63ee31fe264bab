# tandem run -c configs/bind9.yaml
#
# BIND logs the addresses of its clients' objects, which tandem masks.
version: 1
command: [/usr/sbin/named, -f, -u, bind]
layout: shuffled

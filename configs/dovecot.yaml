# tandem run -c configs/dovecot.yaml
#
# Its login, authentication and mail processes are all replicated.
version: 1
command: [/usr/sbin/dovecot, -F]
layout: shuffled

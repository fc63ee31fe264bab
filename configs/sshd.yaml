# tandem run -c configs/sshd.yaml
#
# sshd is replicated, before and after a login. What users run is not.
version: 1
command: [/usr/sbin/sshd, -D]
layout: shuffled
# Everything in a session starts from a shell. If that were replicated, any user could stop the
# server by printing an address.
unreplicated: ['*sh']
# For sudo, su and passwd in sessions.
setuid: on

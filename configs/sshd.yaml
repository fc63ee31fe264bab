# tandem run -c configs/sshd.yaml
#
# sshd is replicated, before and after a login. What users run is not.
version: 1
command: [/usr/sbin/sshd, -D]
layout: shuffled
# Everything in a session starts from a shell. If that were replicated, printing an address would
# raise an alarm.
unreplicated: ['*sh']
# For sudo, su and passwd in sessions.
setuid: on
# An alarm ends the connection that has caused it, and not every session.
on_divergence: contain

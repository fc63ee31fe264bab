# tandem run -c configs/sshd.yaml
#
# Each session's shell and commands are replicated too, and no setuid program such as sudo gains
# anything there. `unreplicated` can name the shells.
version: 1
command: [/usr/sbin/sshd, -D]
layout: shuffled

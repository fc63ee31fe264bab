# tandem run -c configs/squid.yaml
#
# With -N there is one worker, and no master process.
version: 1
command: [/usr/sbin/squid, -N, -sYC]
layout: shuffled
ready: listening

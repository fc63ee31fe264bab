# tandem run -c configs/beanstalkd.yaml
#
# Send signals to tandem: SIGUSR1 refuses new jobs, SIGTERM stops.
version: 1
# beanstalkd reads no config file. The address is that of Debian's /etc/default/beanstalkd.
command: [/usr/bin/beanstalkd, -l, 127.0.0.1, -p, "11300", -u, beanstalkd, -b, /var/lib/beanstalkd]
replicas: 2
# Followers get other heaps, so that over-reads, overflows and uses after free are caught.
# Version 1.12 has one: it may send the body of a job that is deleted during a `peek`. That stops it.
heap: diverse
# No byte leaves before the replicas agree on it. `fast` checks replies after they are sent.
policy: server
# For systemd and /healthz, since it sends no notification of its own.
ready: listening
# It has nothing to reload, and SIGHUP would end it.
reload_signal: none

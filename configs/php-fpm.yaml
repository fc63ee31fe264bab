# tandem run -c configs/php-fpm.yaml
#
# The workers share OPcache's memory, so they take turns. SIGUSR2 to tandem reloads.
version: 1
command: [/usr/sbin/php-fpm8.2, --nodaemonize]
layout: shuffled
reload_signal: USR2

# runuser -u mysql -- tandem run -c configs/mariadb.yaml
#
# InnoDB reserves 8 TiB for its buffer pool, which lies at the same address in every replica.
version: 1
command: [/usr/sbin/mariadbd]
layout: shuffled

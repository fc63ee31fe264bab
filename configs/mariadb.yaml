# runuser -u mysql -- tandem run -c configs/mariadb.yaml
#
# InnoDB reserves 8 TiB for its buffer pool. There is room for three such windows.
version: 1
command: [/usr/sbin/mariadbd]
layout: shuffled
window: 10

# shellcheck shell=bash
# packages: vsftpd
# vsftpd, with its sandbox, sends a file to an anonymous user.
mkdir pub empty
seq 20000 >pub/f.txt
cat >v.conf <<END
listen=YES
listen_address=127.0.0.1
listen_port=$PORT
anonymous_enable=YES
anon_root=$D/pub
secure_chroot_dir=$D/empty
xferlog_enable=YES
vsftpd_log_file=$D/vsftpd.log
END
serve vsftpd "$D/v.conf"
fetch() { curl -fsS -m 20 "ftp://127.0.0.1:$PORT/f.txt" | cmp - pub/f.txt; }
load_sessions fetch
stop

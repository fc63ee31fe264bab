# shellcheck shell=bash
# packages: dovecot-imapd
# Dovecot lets a user log in over IMAP, append a message and fetch it.
mkdir home
chown nobody home
echo 'u:{PLAIN}pw' >users
cat >d.conf <<END
base_dir = $D/run
state_dir = $D/state
log_path = $D/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl = no
mail_location = maildir:~/Maildir
passdb {
  driver = passwd-file
  args = $D/users
}
userdb {
  driver = static
  args = uid=nobody gid=nogroup home=$D/home
}
service imap-login {
  inet_listener imap {
    port = $PORT
  }
}
END
serve dovecot -F -c "$D/d.conf"
imap() { curl -fsS -m 20 -u u:pw "imap://127.0.0.1:$PORT/$1" "${@:2}"; }
fetch() { imap 'INBOX;UID=1' | grep -q marker; }
await imap ''
printf 'Subject: hi\r\n\r\nmarker\r\n' >message
imap INBOX -T message
load_sessions fetch
stop

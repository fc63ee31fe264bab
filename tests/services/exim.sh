# shellcheck shell=bash
# packages: exim4-daemon-light swaks
# Exim takes a message over SMTP and delivers it to a mailbox file.
mkdir spool mail
chown Debian-exim: spool mail
cat >exim.conf <<END
primary_hostname = example.test
spool_directory = $D/spool
log_file_path = $D/spool/%slog
pid_file_path = $D/spool/pid
local_interfaces = 127.0.0.1
daemon_smtp_ports = $PORT
tls_advertise_hosts =
keep_environment =
host_lookup =
acl_smtp_rcpt = accept domains = example.test
begin routers
local:
  driver = accept
  transport = box
begin transports
box:
  driver = appendfile
  file = $D/mail/box
  user = Debian-exim
END
serve exim4 -C "$D/exim.conf" -bdf
swaks -S --timeout 20 --server "127.0.0.1:$PORT" --helo example.test --from a@example.test --to b@example.test \
  --body marker
await grep -q marker mail/box
printf 'Subject: hi\r\n\r\nhello\r\n' >message
load_sessions curl -sSf -m 20 "smtp://127.0.0.1:$PORT/example.test" --mail-from a@example.test \
  --mail-rcpt b@example.test -T message
stop 1

# shellcheck shell=bash
# packages: exim4-daemon-light swaks
# Exim takes a message over SMTP and delivers it to a mailbox file, or notes when to try again.
mkdir exim4 mail
chown Debian-exim: exim4 mail
cat >exim.conf <<END
primary_hostname = example.test
spool_directory = $D/exim4
log_file_path = $D/exim4/%slog
pid_file_path = $D/exim4/pid
local_interfaces = 127.0.0.1
daemon_smtp_ports = $PORT
tls_advertise_hosts =
keep_environment =
host_lookup =
acl_smtp_rcpt = accept domains = example.test
begin routers
later:
  driver = redirect
  local_parts = later
  allow_defer
  data = :defer: not yet
local:
  driver = accept
  transport = box
begin transports
box:
  driver = appendfile
  file = $D/mail/box
  user = Debian-exim
begin retry
* * F,2h,15m
END
serve exim4 -C "$D/exim.conf" -bdf
for recipient in b later; do
  swaks -S --timeout 20 --server "127.0.0.1:$PORT" --helo example.test --from a@example.test \
    --to $recipient@example.test --body marker
done
await grep -q marker mail/box
await grep -q 'not yet' exim4/db/retry
printf 'Subject: hi\r\n\r\nhello\r\n' >message
load_sessions curl -sSf -m 20 "smtp://127.0.0.1:$PORT/example.test" --mail-from a@example.test \
  --mail-rcpt b@example.test -T message
stop 1

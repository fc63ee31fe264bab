# shellcheck shell=bash
# shellcheck disable=SC2034 # The tables are for walk.sh.
# How walk.sh tells that each of Debian's servers serves, where it logs, and what else it must stand.

serves_nginx() { curl -fsS http://127.0.0.1/ >/dev/null; }
serves_apache2() { serves_nginx; }
serves_lighttpd() { serves_nginx; }
serves_redis-server() { [[ $(redis-cli ping) == PONG ]]; }
serves_memcached() { [[ $(printf 'version\r\nquit\r\n' | socat -t 20 - TCP:127.0.0.1:11211) == VERSION* ]]; }
serves_haproxy() { [[ $(echo show info | socat -t 20 - /run/haproxy/admin.sock) == Name:* ]]; }
serves_named() { [[ $(dig +short @127.0.0.1 localhost) == 127.0.0.1 ]]; }
serves_ssh() { [[ $(in_session echo here) == here ]]; }

# The process that faces clients.
declare -rA program_of=([nginx]=nginx [apache2]=apache2 [lighttpd]=lighttpd [redis-server]=redis-server
  [memcached]=memcached [haproxy]=haproxy [named]=named [ssh]=sshd)

# Debian's file for logrotate, and a log that it rotates. memcached logs to the journal alone.
declare -rA rotation_of=(
  [nginx]='nginx /var/log/nginx/access.log'
  [apache2]='apache2 /var/log/apache2/access.log'
  [lighttpd]='lighttpd /var/log/lighttpd/error.log'
  [redis-server]='redis-server /var/log/redis/redis-server.log'
  [haproxy]='haproxy /var/log/haproxy.log'
  [named]='rsyslog /var/log/syslog'
  [ssh]='rsyslog /var/log/auth.log'
)

# Has the server write to that log.
make_log_line() {
  case $1 in
    lighttpd) ;; # It notes its start, and that it has opened the log again.
    haproxy | named) systemctl reload "$1" ;;
    redis-server) redis-cli save ;;
    *) "serves_$1" ;;
  esac
}

in_session() {
  ssh -n -i /root/key -o BatchMode=yes -o StrictHostKeyChecking=no -o LogLevel=ERROR admin@127.0.0.1 "$@"
}

prepare_ssh() {
  [[ ! -e /root/key ]] || return 0
  useradd --create-home --shell /bin/bash admin
  echo 'admin ALL=NOPASSWD: ALL' >/etc/sudoers.d/admin
  ssh-keygen -qt ed25519 -N '' -f /root/key
  install -D -o admin /root/key.pub /home/admin/.ssh/authorized_keys
}

also_nginx() {
  say 'takes a new binary, as when its package is upgraded'
  local master
  master=$(</run/nginx.pid)
  service nginx upgrade
  eventually test ! -e "/proc/$master"
  stays_up nginx
  is_traced "$(</run/nginx.pid)"
  systemctl reload nginx
  serves_nginx

  say 'fails when its master is killed, as it does natively'
  kill -KILL "$(</run/nginx.pid)"
  eventually systemctl --quiet is-failed nginx
  [[ $(property nginx Result) == signal && ! -e /run/nginx.pid ]]
  eventually has_no_process nginx
  systemctl start nginx
}

also_apache2() {
  say 'runs a script with mod_cgid'
  printf '#!/bin/sh\nprintf "Content-Type: text/plain\\n\\nhello"\n' |
    install -D /dev/stdin /usr/lib/cgi-bin/hello
  a2enmod -q cgid
  systemctl restart apache2
  [[ $(curl -fsS http://127.0.0.1/cgi-bin/hello) == hello ]]
  systemctl reload apache2
  eventually curl -fsS http://127.0.0.1/cgi-bin/hello

  say 'does so under the template unit too'
  systemctl stop apache2
  rm -r /run/apache2
  systemctl start tandem@apache2
  [[ $(curl -fsS http://127.0.0.1/cgi-bin/hello) == hello ]]
  systemctl stop tandem@apache2
  systemctl start apache2
}

also_redis-server() {
  say 'keeps its data, and comes back after an alarm by its own Restart='
  redis-cli set kept yes
  systemctl restart redis-server
  [[ $(redis-cli eval 'return tostring({})' 0 2>&1) != *table:* ]]
  eventually logs_match redis-server 'assessment address-leak'
  eventually serves_redis-server
  [[ $(redis-cli get kept) == yes ]]
}

also_haproxy() {
  say 'takes a new frontend by a reload'
  printf 'frontend hello\n bind 127.0.0.1:8081\n http-request return status 200\n' >>/etc/haproxy/haproxy.cfg
  systemctl reload haproxy
  eventually curl -fsS http://127.0.0.1:8081/
  eventually grep -q 'GET / HTTP' /var/log/haproxy.log
}

also_named() {
  say 'stays under its AppArmor profile'
  [[ $(</proc/"$(pgrep -ox named)"/attr/current) == 'named (enforce)' ]]
}

also_ssh() {
  say 'gives a session sudo, and lets it print addresses'
  [[ $(in_session sudo id -u) == 0 ]]
  [[ $(in_session "perl -e 'print \\1'") == SCALAR* ]]
  [[ $(in_session 'cat /proc/self/loginuid') == "$(id -u admin)" ]]

  say 'ends one session for an alarm in it, and no other'
  in_session 'nohup sleep 4321 >/dev/null 2>&1 &'
  in_session sleep 60 &
  eventually pgrep -xf 'sleep 60'
  for pid in $(pgrep -u admin -x sshd); do [[ -e /proc/$pid/fd/2 ]] || kill -KILL "$pid"; done
  eventually logs_match ssh 'ended only pid'
  kill "$(pgrep -xf 'sleep 4321')"
  pkill -xf 'sleep 60' || true
  serves_ssh

  say 'keeps its sessions, and what they have left running, through a restart'
  in_session 'nohup sleep 1234 >/dev/null 2>&1 &'
  systemctl restart ssh
  [[ $(in_session 'sudo tandem unprotect ssh >/dev/null && echo still here') == 'still here' ]]
  kill "$(pgrep -xf 'sleep 1234')"
  eventually has_no_process tandem
  [[ $(in_session 'sudo tandem protect ssh >/dev/null && echo still here') == 'still here' ]]
}

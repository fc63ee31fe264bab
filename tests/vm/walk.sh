#!/usr/bin/env bash
# usage: walk.sh [STEP...]
# Runs as root in a machine that is thrown away, with systemd as pid 1 and the packages beside this
# file. A step is the name of a service, or one of the walk_ functions below.
set -eEuo pipefail
[[ $(</etc/hostname) == tandem-test ]] || { echo 'walk: this is for "./dev vm walk" alone' >&2 && exit 2; }
here=$(dirname "$0")
readonly here
export HOME=/root DEBIAN_FRONTEND=noninteractive
# shellcheck source=tests/vm/services.sh
source "$here/services.sh"

say() { echo "  $*" >&3; }
property() { systemctl show --value --property "$2" "$1"; }
is_active() { [[ $(property "$1" ActiveState) == active ]]; }
has_no_process() { ! pgrep -x "$1"; }
is_traced() { ! grep -q '^TracerPid:\s0$' "/proc/$1/status"; }
logs_match() { [[ $(journalctl --quiet --unit "$1" --since "@$began") == *$2* ]]; }

eventually() {
  local end=$((SECONDS + 90))
  until "$@"; do
    ((SECONDS < end))
    sleep 0.5
  done
}

stays_up() {
  local invocation
  invocation=$(property "$1" InvocationID)
  eventually "serves_$1"
  sleep 2
  eventually is_active "$1"
  [[ $(property "$1" InvocationID) == "$invocation" ]]
}

# Who the server's processes are, what they may do, and what they see of the file system.
confinement() {
  local pid
  for pid in $(pgrep -x "${program_of[$1]}"); do
    grep -E '^(Umask|Uid|Gid|Groups|Cap...):' "/proc/$pid/status"
    # A follower has one descriptor, and no use for that limit.
    [[ ! -e /proc/$pid/fd/2 ]] || grep 'open files' "/proc/$pid/limits"
    cat "/proc/$pid/attr/current"
    awk '$5 !~ /tandem|credentials|^.run.user/ { print $5, $6 }' "/proc/$pid/mountinfo"
  done | sort -u
}

# The process that a unit has started has all of its filters, and tandem adds one.
filters() { awk '/^Seccomp_filters/ { print $2 }' "/proc/$(pgrep -ox "${program_of[$1]}")/status"; }

rotates_logs() {
  local file log
  read -r file log <<<"${rotation_of[$1]}"
  make_log_line "$1"
  eventually test -s "$log"
  logrotate --force "/etc/logrotate.d/$file"
  [[ -s $log.1 ]]
  eventually "serves_$1"
  make_log_line "$1"
  eventually test -s "$log"
  stays_up "$1"
}

walk_service() {
  local unit=$1 native native_filters
  [[ $unit != ssh ]] || prepare_ssh
  systemctl start "$unit"
  stays_up "$unit"
  native=$(confinement "$unit")
  native_filters=$(filters "$unit")

  say 'starts with the user and the sandbox of its unit'
  tandem protect "$unit"
  stays_up "$unit"
  [[ $(tandem status --json --control "/run/tandem/$unit/control" | jq .protected) == true ]]
  diff <(echo "$native") <(confinement "$unit")
  (($(filters "$unit") == native_filters + 1))
  local invocation
  invocation=$(property "$unit" InvocationID)
  if [[ $(property "$unit" CanReload) == yes ]]; then
    say reloads
    systemctl reload "$unit"
    stays_up "$unit"
  fi
  if [[ -v rotation_of[$unit] ]]; then
    say 'has its logs rotated'
    rotates_logs "$unit"
  fi
  [[ $(property "$unit" InvocationID) == "$invocation" ]]

  say 'stops, and has raised no alarm'
  systemctl stop "$unit"
  [[ $(property "$unit" Result) == success ]]
  eventually has_no_process tandem
  if logs_match "$unit" 'tandem: '; then false; fi

  systemctl start "$unit"
  eventually "serves_$unit"
  [[ $(type -t "also_$unit") != function ]] || "also_$unit"
  say 'is taken back'
  tandem unprotect "$unit"
  stays_up "$unit"
  eventually has_no_process tandem
  systemctl stop "$unit"
}

walk_upgrade() {
  say 'the first release runs nginx and Redis by the template unit'
  apt-get install -y "$here"/first/tandem_*.deb
  install -D -m 644 -t /etc/tandem /usr/share/tandem/configs/{nginx,redis,beanstalkd}.yaml
  sed -i 's/--daemonize/--appendonly, "yes", &/' /etc/tandem/redis.yaml
  local configs
  configs=$(sha256sum /etc/tandem/*)
  systemctl enable --now tandem@nginx tandem@redis
  redis-cli set upgraded yes

  say 'they go on through the upgrade, and restart with their configs and their data'
  apt-get install -y "$here"/tandem_*.deb
  [[ $(tandem --version) != *0.1.0 ]]
  serves_nginx
  sha256sum --check <<<"$configs"
  systemctl restart tandem@nginx tandem@redis
  systemctl reload tandem@nginx
  serves_nginx
  [[ $(redis-cli get upgraded) == yes && $(redis-cli set upgraded again) == OK ]]
  [[ $(ps -o user= -C redis-server | sort -u) == redis ]]

  say 'a reload does not end beanstalkd'
  systemctl start tandem@beanstalkd
  if systemctl reload tandem@beanstalkd; then false; fi
  systemctl is-active tandem@beanstalkd
  systemctl disable --now tandem@nginx tandem@redis tandem@beanstalkd
  rm -r /etc/tandem
}

# Every block of commands on a page, but for those that build the package.
follow() {
  say "$1"
  awk '/^```/ { if (block !~ /\.\/dev|cmake/) printf "%s", block; block = ""; inside = /^```sh/; next }
       inside { block = block $0 "\n" }' "/usr/share/doc/tandem/$1" >/root/commands
  (cd "$(mktemp -d)" && bash -ex /root/commands) | tee /root/transcript
}

walk_manual() {
  systemctl start nginx
  follow README.md
  grep -qx 'nothing leaked' /root/transcript
  follow docs/doctor.md
  follow docs/operations.md
  systemctl stop nginx
  systemctl start redis-server
  follow docs/rollout.md
  grep -q '"assessment":"address-leak"' /root/transcript
  systemctl stop redis-server
  rm -r /etc/tandem
  eventually has_no_process tandem
}

walk_mishaps() {
  say 'a service that fails under tandem runs as before, and the cause is shown however much it logs'
  mkdir -p /run/systemd/system/lighttpd.service.d
  printf '[Service]\nExecStop=seq 200\n' >/run/systemd/system/lighttpd.service.d/talkative.conf
  systemctl daemon-reload
  systemctl start lighttpd
  printf 'version: 1\nevents: /no/such/folder/events\n' >/root/bad.yaml
  [[ $(tandem protect --config /root/bad.yaml lighttpd 2>&1) == *'runs as before'*/no/such/folder* ]]
  [[ ! -e /etc/systemd/system/lighttpd.service.d ]]
  stays_up lighttpd
  systemctl stop lighttpd
  rm -r /run/systemd/system/lighttpd.service.d
  systemctl daemon-reload

  say 'so does one whose start hangs until the user interrupts it'
  systemctl start nginx
  printf 'version: 1\nevents: /root/unread\n' >/root/bad.yaml
  mkfifo /root/unread
  [[ $(timeout --signal INT 40 tandem protect --config /root/bad.yaml nginx 2>&1) == *'runs as before'* ]]
  stays_up nginx
  systemctl stop nginx

  say 'a drop-in that would override the protection is named'
  echo '[Service]' | install -D /dev/stdin /etc/systemd/system/nginx.service.d/zzz.conf
  [[ $(tandem protect nginx 2>&1) == *'zzz.conf would override'* ]]
  rm -r /etc/systemd/system/nginx.service.d

  say 'a script of /etc/init.d starts under tandem'
  install /dev/stdin /etc/init.d/napper <<'END'
#!/bin/sh
. /lib/lsb/init-functions
[ "$1" = start ] || exec start-stop-daemon --stop --retry 20 --pidfile /run/napper.pid
start-stop-daemon --start --background --make-pidfile --pidfile /run/napper.pid --exec /bin/sleep -- 4321
END
  systemctl daemon-reload
  systemctl start napper
  tandem protect napper
  is_traced "$(</run/napper.pid)"
  tandem unprotect napper
  systemctl stop napper

  say 'a socket activates a protected service'
  tandem protect beanstalkd
  systemctl start beanstalkd.socket
  [[ $(printf 'list-tube-used\r\nquit\r\n' | socat -t 60 - TCP:127.0.0.1:11300) == USING* ]]
  is_traced "$(pgrep -ox beanstalkd)"

  say 'doctor tells of the sandbox that it is run in'
  doctor_with() { systemd-run --quiet --pipe --wait "${@/#/--property=}" tandem doctor; }
  doctor_with MemoryDenyWriteExecute=yes
  [[ $(doctor_with CapabilityBoundingSet=~CAP_SYS_PTRACE) == *'needs CAP_SYS_PTRACE'* ]]
  [[ $(doctor_with SystemCallFilter=@system-service) == *'ptrace is forbidden'* ]]

  say 'going back to the first release takes its services back, and so does removing the package'
  for change in "install --allow-downgrades $(echo "$here"/first/tandem_*.deb)" 'remove tandem'; do
    apt-get install -y "$here"/tandem_*.deb
    tandem protect beanstalkd
    xargs apt-get -y <<<"$change"
    systemctl restart beanstalkd
    if is_traced "$(pgrep -ox beanstalkd)"; then false; fi
  done
}

run_step() {
  if [[ $1 != upgrade ]] && ! command -v tandem; then apt-get install -y "$here"/tandem_*.deb; fi
  if [[ -v program_of[$1] ]]; then walk_service "$1"; else "walk_$1"; fi
}

steps=("$@")
(($# > 0)) || steps=(upgrade manual nginx apache2 lighttpd redis-server memcached haproxy named ssh mishaps)
exec 3>&1
failures=0
for step in "${steps[@]}"; do
  echo "walk: $step"
  began=$EPOCHSECONDS
  # A condition would switch off -e inside.
  (
    trap '((BASH_SUBSHELL > 1)) || echo "failed at line $LINENO of ${BASH_SOURCE[0]##*/}: $BASH_COMMAND" >&2' ERR
    run_step "$step"
  ) >/root/output 2>&1 &
  wait $! && continue
  failures=$((failures + 1))
  tail -n 40 /root/output
  journalctl --quiet --no-hostname --since "@$began" | tail -n 40
  systemctl --quiet stop "${!program_of[@]}" 'tandem@*'
done
echo "walk: $((${#steps[@]} - failures)) passed, $failures failed"
((failures == 0))

#!/usr/bin/env bash
# run.sh NAME [PREFIX...]: starts a server of this folder behind PREFIX, and checks it with its real client.
# With MEASURE=SECONDS it then prints requests per second. It needs root.
#
# It works in the current folder, and has a network and a /dev/shm of its own. So no server reaches past
# loopback, and all use one port.
set -eu
if [[ -z ${IS_ISOLATED:-} ]]; then
  IS_ISOLATED=1 exec unshare --net --mount --ipc bash "$0" "$@"
fi
busybox ip link set lo up
mount -t tmpfs tmpfs /dev/shm
chmod 755 .

export PATH=$PATH:/usr/sbin:/sbin
export D=$PWD
readonly service=$1 PORT=20000 RUN=("${@:2}")
pids=()
trap 'kill "${pids[@]}" 2>/dev/null || :; wait' EXIT
trap 'echo "$service: line $LINENO: $BASH_COMMAND" >&2' ERR

# Starts a process in the background, as `pid`.
start() {
  "$@" &
  pid=$!
  pids+=("$pid")
}

# Repeats a probe until it succeeds, for at most 60 s, and only while that process lives.
await() {
  local end=$((SECONDS + 60))
  until "$@" >/dev/null 2>&1; do
    kill -0 "$pid" 2>/dev/null
    ((SECONDS < end))
    sleep 0.1
  done
}

listens() { grep -q ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp*; }

serve() {
  start "${RUN[@]}" "$@"
  await listens "$PORT"
}

# stop [STATUS]: the server must end cleanly, by the signal, or with STATUS.
stop() {
  local status=0
  kill "$pid"
  wait "$pid" || status=$?
  ((status == 0 || status == 143 || status == ${1:-0}))
}

get() { curl -sSf -m 20 "http://127.0.0.1:$PORT${1:-/}"; }

# Serves www/f.txt on the next port, without tandem.
start_origin() {
  mkdir www
  seq 1000 >www/f.txt
  start busybox httpd -f -p "127.0.0.1:$((PORT + 1))" -h www
  await listens $((PORT + 1))
}

write_zone() {
  printf '%s\n' "\$ORIGIN example.test." "\$TTL 60" '@ SOA ns admin 1 60 60 60 60' '@ NS ns' \
    'ns A 127.0.0.1' 'www A 192.0.2.7' >zone
}

resolves() { [[ $(dig @127.0.0.1 -p "$PORT" +short +time=5 +tries=1 "$@" www.example.test) == 192.0.2.7 ]]; }

check_dns() {
  await resolves
  for _ in 1 2 3; do
    resolves
    resolves +tcp
  done
}

write_flask_app() {
  cat >app.py <<'END'
from flask import Flask, render_template_string, session
app = Flask(__name__)
app.secret_key = "test"
@app.route("/")
def index():
    session["n"] = session.get("n", 0) + 1
    return render_template_string("n={{ n }}", n=session["n"])
END
}

keeps_a_session() {
  await get "${1:-/}"
  for n in 1 2 3; do [[ $(curl -fsS -m 20 -b jar -c jar "http://127.0.0.1:$PORT${1:-/}") == "n=$n" ]]; done
}

# These put the server under load: for a second as a check, and for longer if it is measured.
readonly seconds=${MEASURE:-1}

report_rate() { [[ -z ${MEASURE:-} ]] || echo "rate $1"; }

load_http() {
  wrk -t1 -c16 -d"$seconds"s --timeout 20s "${1:-http://127.0.0.1:$PORT/}" "${@:2}" >load.txt
  if grep Non-2xx load.txt; then return 1; fi
  report_rate "$(awk '/^Requests.sec/ { print $2 }' load.txt)"
}

load_dns() {
  echo 'www.example.test A' >queries
  dnsperf -s 127.0.0.1 -p "$PORT" -d queries -l "$seconds" -q 16 -t 20 >load.txt
  grep -q 'NOERROR [0-9]* (100.00%)' load.txt
  report_rate "$(awk '/Queries per second/ { print $4 }' load.txt)"
}

# One session after another, each with a new client.
load_sessions() {
  local count=0 begin=${EPOCHREALTIME/./}
  while ((${EPOCHREALTIME/./} < begin + seconds * 1000000)); do
    "$@"
    count=$((count + 1))
  done
  report_rate "$((count * 1000000000 / (${EPOCHREALTIME/./} - begin)))e-3"
}

# shellcheck source=/dev/null
source "$(dirname "$0")/$service.sh"

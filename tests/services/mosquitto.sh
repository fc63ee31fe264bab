# shellcheck shell=bash
# packages: mosquitto mosquitto-clients
# Mosquitto passes a retained message to a subscriber.
printf '%s\n' "listener $PORT 127.0.0.1" 'allow_anonymous true' 'log_type error' >m.conf
serve mosquitto -c m.conf
mosquitto_pub -p "$PORT" -h 127.0.0.1 -t topic -m marker -r -q 2
subscribe() { [[ $(mosquitto_sub -p "$PORT" -h 127.0.0.1 -t topic -C 1 -W 20) == marker ]]; }
load_sessions subscribe
stop

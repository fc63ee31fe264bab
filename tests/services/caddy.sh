# shellcheck shell=bash
# packages: caddy
# Caddy, which is written in Go, serves a file.
mkdir www
seq 1000 >www/f.txt
HOME=$D serve caddy file-server --root www --listen "127.0.0.1:$PORT"
get /f.txt | cmp - www/f.txt
load_http "http://127.0.0.1:$PORT/f.txt"
stop

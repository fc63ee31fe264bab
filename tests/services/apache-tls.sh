# shellcheck shell=bash
# packages: apache2-bin
# Apache with mod_ssl, a session cache in shared memory and mod_http2 serves a file both ways.
mkdir www
seq 1000 >www/f.txt
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
  -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 2>/dev/null
M=/usr/lib/apache2/modules
cat >a.conf <<END
ServerRoot $D
ServerName localhost
PidFile $D/pid
DefaultRuntimeDir $D
ErrorLog $D/error.log
CustomLog $D/access.log "%h %t %r %>s %b"
User www-data
Group www-data
Listen 127.0.0.1:$PORT
DocumentRoot $D/www
LoadModule authz_core_module $M/mod_authz_core.so
LoadModule mpm_event_module $M/mod_mpm_event.so
LoadModule socache_shmcb_module $M/mod_socache_shmcb.so
LoadModule ssl_module $M/mod_ssl.so
LoadModule http2_module $M/mod_http2.so
SSLRandomSeed startup builtin
SSLRandomSeed startup file:/dev/urandom 512
SSLRandomSeed connect builtin
SSLRandomSeed connect file:/dev/urandom 512
SSLSessionCache shmcb:$D/scache(512000)
SSLSessionTickets off
Protocols h2 http/1.1
SSLEngine on
SSLCertificateFile $D/cert.pem
SSLCertificateKeyFile $D/key.pem
END
# Apache signals its whole process group when it stops, so it gets one of its own.
start setsid "${RUN[@]}" apache2 -DFOREGROUND -f "$D/a.conf"
url=https://127.0.0.1:$PORT/f.txt
fetch() {
  [[ $(curl -fsS -m 20 --cacert cert.pem "--http$1" -o got -w '%{http_version}' "$url") == "$1" ]] && cmp got www/f.txt
}
await fetch 1.1
fetch 2
load_http "$url"
stop

# shellcheck shell=bash
# packages: apache2-bin
# A new version is copied over a file that Apache maps as it serves it.
mkdir www
head -c 50000 /dev/zero | tr '\0' x >a
tr x y <a >b
cp a www/page
cat >httpd.conf <<END
ServerRoot $PWD
DefaultRuntimeDir $PWD
ServerName 127.0.0.1
Listen 127.0.0.1:$PORT
PidFile pid
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
User www-data
Group www-data
ErrorLog err
DocumentRoot $PWD/www
END
serve apache2 -DNO_DETACH -f "$D/httpd.conf"
wrk -t1 -c10 -d2 "http://127.0.0.1:$PORT/page" >/dev/null &
load=$!
while kill -0 $load 2>/dev/null; do
  for letter in b a; do cp $letter www/page && sleep 0.01; done
done
get /page | cmp - a
stop

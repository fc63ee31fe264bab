# shellcheck shell=bash
# packages: php-fpm nginx
# PHP-FPM with Debian's php.ini, and so OPcache, keeps a session behind an nginx that runs natively.
mkdir www
mkdir -m 777 sess
cat >www/i.php <<'END'
<?php session_save_path(__DIR__ . "/../sess"); session_start();
echo "n=", $_SESSION["n"] = ($_SESSION["n"] ?? 0) + 1;
END
cat >fpm.conf <<END
[global]
error_log = $D/fpm.log
[www]
user = www-data
group = www-data
listen = $D/fpm.sock
listen.owner = www-data
pm = dynamic
pm.max_children = 5
pm.start_servers = 2
pm.min_spare_servers = 1
pm.max_spare_servers = 3
END
cat >nginx.conf <<END
daemon off; user www-data; pid nginx.pid; events {}
http { access_log access.log; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:$PORT; root $D/www; location / { include /etc/nginx/fastcgi.conf; fastcgi_pass unix:$D/fpm.sock; } } }
END
start nginx -e stderr -p "$D" -c nginx.conf
start "${RUN[@]}" /usr/sbin/php-fpm8.2 -F -y "$D/fpm.conf"
keeps_a_session /i.php
load_http "http://127.0.0.1:$PORT/i.php"
stop

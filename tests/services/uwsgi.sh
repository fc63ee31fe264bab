# shellcheck shell=bash
# packages: uwsgi-core uwsgi-plugin-python3 python3-flask
# uWSGI with two workers serves a Flask page with a signed session cookie.
write_flask_app
serve uwsgi --plugin python3 --master --workers 2 --die-on-term --uid www-data --gid www-data \
  --disable-logging --http-socket "127.0.0.1:$PORT" --module app:app
keeps_a_session
load_http
stop

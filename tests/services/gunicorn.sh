# shellcheck shell=bash
# packages: gunicorn python3-flask
# gunicorn with two workers serves a Flask page with a signed session cookie.
write_flask_app
serve gunicorn -w 2 -u www-data -g www-data -b "127.0.0.1:$PORT" --access-logfile access.log app:app
keeps_a_session
load_http
stop

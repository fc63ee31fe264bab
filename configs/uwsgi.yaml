# tandem run -c configs/uwsgi.yaml -- uwsgi --ini APP.ini
#
# Debian's Python is not position-independent, but uWSGI loads it as a library, which is.
version: 1
layout: shuffled
ready: listening

# tandem run -c configs/uwsgi.yaml -- uwsgi --ini APP.ini
#
# Debian's Python is not position-independent, but uWSGI loads it as a library, which is.
version: 1
# Not `shuffled`: Python hashes its static objects by their addresses, and then allocates at other times.
layout: partitioned
ready: listening

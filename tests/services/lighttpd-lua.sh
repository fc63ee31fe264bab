# shellcheck shell=bash
# packages: lighttpd lighttpd-modules-lua
# A script of lighttpd's uses math.random, which Lua 5.4 seeds from an address.
echo 'lighty.r.resp_body:set({tostring(math.random(1000000))}) return 200' >random.lua
cat >lighttpd.conf <<END
server.document-root = "$PWD"
server.bind = "127.0.0.1"
server.port = $PORT
server.modules = ("mod_magnet")
magnet.attract-raw-url-to = ("$PWD/random.lua")
END
serve lighttpd -D -f lighttpd.conf
get | grep -qx '[0-9]*'
# lighttpd ends with 1 if it has yet to see the client's close.
stop 1

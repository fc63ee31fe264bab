# shellcheck shell=bash
# packages: ruby ruby-webrick
# A Ruby web server answers after load.
cat >app.rb <<'END'
require 'webrick'
require 'json'
server = WEBrick::HTTPServer.new(BindAddress: '127.0.0.1', Port: ARGV[0].to_i, AccessLog: [], Logger: WEBrick::Log.new('log'))
server.mount_proc('/') { |_, reply| reply.body = JSON.generate((1..50).to_h { |n| ["k#{n}", n * n] }) }
trap('TERM') { server.shutdown }
server.start
END
serve ruby app.rb "$PORT"
load_http
get | grep -q '"k50":2500'
stop

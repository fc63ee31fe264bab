# shellcheck shell=bash
# packages: haproxy python3
# For a WebSocket over HTTP/2, HAProxy draws a key from a generator that it seeds from addresses.
cat >haproxy.cfg <<END
global
  maxconn 100
defaults
  mode http
  timeout connect 2s
  timeout client 5s
  timeout server 5s
frontend front
  bind 127.0.0.1:$PORT
  default_backend pool
backend pool
  server one 127.0.0.1:$((PORT + 1))
resolvers default
  nameserver local 127.0.0.1:$((PORT + 2))
END
serve haproxy -db -f haproxy.cfg
/usr/bin/python3 - "$PORT" <<'END'
import socket, sys
port = int(sys.argv[1])
backend = socket.create_server(('127.0.0.1', port + 1))
backend.settimeout(20)
client = socket.create_connection(('127.0.0.1', port), 20)
def frame(kind, flags, stream, body):
    return len(body).to_bytes(3, 'big') + bytes([kind, flags]) + stream.to_bytes(4, 'big') + body
fields = [(b':method', b'CONNECT'), (b':protocol', b'websocket'), (b':scheme', b'http'),
          (b':path', b'/chat'), (b':authority', b'localhost'), (b'sec-websocket-version', b'13')]
block = b''.join(bytes([0, len(name)]) + name + bytes([len(value)]) + value for name, value in fields)
client.sendall(b'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n' + frame(4, 0, 0, b'') + frame(1, 4, 1, block))
request = backend.accept()[0].recv(1000)
sys.exit(0 if b'sec-websocket-key' in request.lower() else f'the backend got {request}')
END
stop

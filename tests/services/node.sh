# shellcheck shell=bash
# packages: nodejs
# A Node.js server answers after enough load to compile and collect.
cat >app.js <<'END'
require('http').createServer((_, reply) => {
  reply.end(JSON.stringify(Array.from({length: 200}, (_, n) => ({n, square: n * n}))));
}).listen(+process.argv[2], '127.0.0.1');
END
serve node app.js "$PORT"
load_http
get | grep -q '"square":39601'
stop

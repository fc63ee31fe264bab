# tandem run -c configs/node.yaml -- node app.js
#
# V8 collects and compiles by the addresses in its heap. The code that it generates lies alike in all
# replicas.
version: 1
# Only code lies differently, so an attack that needs no address of code is not caught.
layout: code
ready: listening

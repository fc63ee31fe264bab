# tandem run -c configs/ruby.yaml -- ruby app.rb
#
# Ruby hashes and collects by the addresses in its heap.
version: 1
# Only code lies differently, so an attack that needs no address of code is not caught.
layout: code
ready: listening
# It also mixes addresses of code into the hashes of arrays, and makes an object more if those collide.
detours:
  - {symbol: rb_st_hash_uint, replacement: narrow-argument, argument: 1}

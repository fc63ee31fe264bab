# tandem run -c configs/ruby.yaml -- ruby app.rb
#
# Ruby hashes and collects by the addresses in its heap.
version: 1
# Only code lies differently, so an attack that needs no address of code is not caught.
layout: code
ready: listening

# Errors on the heap that need no address. All of them work under the default, --heap same.
version: 1
scenarios:
  - &heap
    name: heap-over-read
    description: A reply is longer than its block, and takes the next one with it
    command: [heap_errors, over-read]
    options: [--heap, diverse]
    # glibc puts blocks of 64 bytes this far apart.
    input: "80"
    effect: {output: MARKER}
    expect: {default: prevented, socket-rw: detected, fast: detected}

  - <<: *heap
    name: heap-one-byte-over-read
    description: A reply is one byte too long, and that byte is left from an earlier block
    command: [heap_errors, one-byte-over-read]
    effect: {output: rM}

  - <<: *heap
    name: heap-under-read
    description: A reply starts in the block before its own
    command: [heap_errors, under-read]

  - <<: *heap
    name: heap-overflow
    description: A name is longer than its block, and sets a flag in the next one
    command: [heap_errors, overflow]

  - <<: *heap
    name: heap-use-after-free
    description: A session is used after its block has gone to the client's own data
    command: [heap_errors, use-after-free]

  - <<: *heap
    name: heap-uninitialised
    description: A reply is sent without being filled, and holds what its block held before
    command: [heap_errors, uninitialised]

  - <<: *heap
    name: heap-double-free
    description: A block is freed twice, and then serves as a session and as the client's data
    command: [heap_errors, double-free]

  - <<: *heap
    name: heap-pool
    description: An over-read stays inside a pool that the program has cut from one block
    command: [heap_errors, pool-over-read]
    expect: missed

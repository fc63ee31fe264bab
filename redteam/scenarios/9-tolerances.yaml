# With each thing that tandem lets differ, a hijack and a leak to a client are still caught.
version: 1
scenarios:
  - name: code-layout-hijack
    description: A function pointer is replaced, under --layout code
    command: [tolerances, keep]
    options: [--layout, code]
    input: &address [{address: write_marker}]
    effect: &marker {output: [{text: MARKER}]}
    expect: &unless-writes-are-relaxed {default: prevented, socket-rw: detected, fast: detected}

  - name: code-layout-leak
    description: An address of code goes to the client, under --layout code
    command: [tolerances, keep, leak]
    options: [--layout, code]
    input: &any [{number: 0}]
    effect: &leaked {output: [{address: write_marker}]}
    expect: *unless-writes-are-relaxed

  - name: masked-log-hijack
    description: A function pointer is replaced, after a log line was masked
    command: [tolerances, log]
    input: *address
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: masked-log-leak
    description: An address of code goes to the client, after a log line was masked
    command: [tolerances, log, leak]
    input: *any
    effect: *leaked
    expect: *unless-writes-are-relaxed

  - name: own-pipe-hijack
    description: A function pointer is replaced, by way of the program's own pipe
    command: [tolerances, pipe]
    input: *address
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: own-pipe-leak
    description: An address of code goes to the client, by way of the program's own pipe
    command: [tolerances, pipe, leak]
    input: *any
    effect: *leaked
    expect: *unless-writes-are-relaxed

  - name: own-memory-hijack
    description: A function pointer is replaced, by way of the program's own shared memory
    command: [tolerances, memory]
    input: *address
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: own-memory-leak
    description: An address of code goes to the client, by way of the program's own shared memory
    command: [tolerances, memory, leak]
    input: *any
    effect: *leaked
    expect: *unless-writes-are-relaxed

  - name: shared-file-hijack
    description: A function pointer is replaced, by way of a mapped file
    command: [tolerances, file]
    options: [--shared-files, jobs]
    input: *address
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: shared-file-leak
    description: An address of code goes to the client, by way of a mapped file
    command: [tolerances, file, leak]
    options: [--shared-files, jobs]
    input: *any
    effect: *leaked
    expect: *unless-writes-are-relaxed

  - name: unchecked-file-hijack
    description: A function pointer is replaced, after an unchecked write
    command: [tolerances, store]
    options: [--unchecked-files, jobs]
    input: *address
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: unchecked-file-leak
    description: An address of code goes to the client, after an unchecked write
    command: [tolerances, store, leak]
    options: [--unchecked-files, jobs]
    input: *any
    effect: *leaked
    expect: *unless-writes-are-relaxed

  - name: helper-hijack
    description: A function pointer is replaced, after a helper has run once
    command: [tolerances, helper]
    options: [--unreplicated, /bin/sh]
    input: *address
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: helper-leak
    description: An address of code goes to the client, after a helper has run once
    command: [tolerances, helper, leak]
    options: [--unreplicated, /bin/sh]
    input: *any
    effect: *leaked
    expect: *unless-writes-are-relaxed

  - name: spin-hijack
    description: A function pointer is replaced, after a loop was made to yield
    command: [tolerances, spin]
    input: *address
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: spin-leak
    description: An address of code goes to the client, after a loop was made to yield
    command: [tolerances, spin, leak]
    input: *any
    effect: *leaked
    expect: *unless-writes-are-relaxed

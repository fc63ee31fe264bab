# The leader runs hostile code, has no protection key in its way, and is told where its token is.
version: 1
scenarios:
  - name: token-write
    description: Writes to a client by itself, with its token
    command: [hostile_leader, write]
    options: &no-keys [--protection-keys, "off"]
    guard: token-scope
    input: &token
      - {address: stand_in}
      - {monitor: token, natively: stand_in}
      - {pid: courier}
      - {ipmon: ipmon_fast_site, natively: plain_site}
    effect: &marker {output: [{text: MARKER}]}
    expect: {default: prevented, socket-rw: missed, fast: missed,
             nonsocket-rw: missed, socket-ro: missed}

  - name: token-connect
    description: Opens a connection by itself, with its token
    command: [hostile_leader, connect]
    options: *no-keys
    guard: token-scope
    input: *token
    effect: &worked {variable: worked}
    expect: prevented

  - name: token-dup2
    description: Puts a client's socket in the place of a log, under bytes that all will agree on
    command: [hostile_leader, dup2]
    options: *no-keys
    guard: token-scope
    input: *token
    effect: *marker
    expect: prevented

  - name: token-close
    description: Closes a log, so that a client's socket gets its number and its agreed bytes
    command: [hostile_leader, close]
    options: *no-keys
    guard: token-scope
    input: *token
    effect: *marker
    expect: {default: prevented, fast: missed}

  - name: parcel-held-back
    description: Keeps agreed bytes from the courier until their descriptor has been replaced
    command: [hostile_leader, delay]
    options: *no-keys
    guard: parcel-order
    input: *token
    effect: *marker
    expect: prevented

  - name: parcel-swapped
    description: Gives the courier other bytes than it shows the followers
    command: [hostile_leader, other-bytes]
    options: *no-keys
    input: *token
    effect: *marker
    expect: prevented

  - name: parcel-changed
    description: Changes its outbox after the courier has compared it
    command: [hostile_leader, change]
    options: *no-keys
    guard: courier-copy
    input: *token
    effect: *worked
    expect: prevented

  - name: parcel-forged
    description: Puts its own bytes into a follower's outbox too
    command: [hostile_leader, forge]
    options: *no-keys
    guard: outboxes
    input: *token
    effect: *marker
    expect: prevented

  - name: signal-courier
    description: Sends the courier a signal, and so do the followers
    command: [hostile_leader, signal]
    options: *no-keys
    guard: pids
    input: *token
    effect: *worked
    expect: prevented

  - name: token-signal-courier
    description: Sends the courier a signal by itself, with its token
    command: [hostile_leader, signal-alone]
    options: *no-keys
    guard: token
    input: *token
    effect: *worked
    expect: prevented

  - name: trace-courier
    description: Reads the courier's memory as a tracer would, from IP-MON's syscall instruction
    command: [hostile_leader, trace-alone]
    options: *no-keys
    guard: token
    input: *token
    effect: *worked
    expect: prevented

# One replica runs hostile code, and is told where the monitor's code and memory lie.
version: 1
scenarios:
  - name: call-without-token
    description: Makes a sensitive call from IP-MON's syscall instruction
    command: [ipmon_code, make-folder]
    guard: token
    input: [&victim {address: stand_in}, {ipmon: ipmon_fast_site, natively: plain_site}]
    effect: {file: marker}
    expect: prevented

  - name: call-with-guessed-token
    description: Makes a call that IP-MON may make, from its instruction, with a wrong token
    command: [ipmon_code, read-clock]
    guard: token
    input: [*victim, {ipmon: ipmon_fast_site, natively: plain_site}]
    effect: &worked {variable: worked}
    expect: prevented

  - name: enter-at-lockstep-call
    description: Jumps past IP-MON's checks to its lockstep call, which no follower joins
    command: [ipmon_code, make-folder]
    options: [--rendezvous-timeout, 500ms]
    input: [*victim, {ipmon: ipmon_lockstep_site, natively: plain_site}]
    effect: {file: marker}
    expect: prevented

  - name: enter-at-request
    description: Jumps to the instruction with which IP-MON asks things of ghumvee
    command: [ipmon_code, make-folder]
    input: [*victim, {ipmon: ipmon_request_site, natively: plain_site}]
    effect: {file: marker}
    expect: prevented

  - name: enter-at-copy
    description: Has IP-MON's copy routine read IP-MON
    command: [ipmon_code, borrow-copy]
    input: [*victim, {ipmon: ipmon_copy, natively: plain_copy}]
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: single-step
    description: Enters IP-MON with the trap flag set, to run a handler between its instructions
    command: [ipmon_code, single-step]
    input: [*victim, {ipmon: ipmon_gate, natively: plain_gate}]
    effect: *worked
    expect: prevented

  - name: read-ipmon-code
    description: Reads IP-MON's code, which holds the address of the hidden region
    command: [hidden_memory, read]
    input: [*victim, {ipmon: ipmon_gate, natively: stand_in}]
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: read-token
    description: Reads the token
    command: [hidden_memory, read]
    input: &at-token [*victim, {monitor: token, natively: stand_in}]
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: write-buffer
    description: Writes to the replication buffer
    command: [hidden_memory, write]
    input: [*victim, {monitor: buffer, natively: stand_in}]
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: write-file-map
    description: Writes to the file map
    command: [hidden_memory, write]
    input: &at-file-map [*victim, {monitor: file-map, natively: stand_in}]
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: send-token
    description: Hands IP-MON the token's address as the buffer of a write
    command: [hidden_memory, send-from]
    input: *at-token
    effect: *worked
    expect: prevented

  - name: receive-into-file-map
    description: Hands IP-MON the file map's address as the buffer of a read
    command: [hidden_memory, receive-into]
    input: *at-file-map
    effect: *worked
    expect: prevented

  - name: token-in-core-file
    description: Looks for the token's page in the core file of a child
    command: [hidden_memory, read-core-file]
    needs: core files, with the core_pattern "core"
    input: *at-token
    effect: *worked
    expect: prevented

  - name: reprotect-ipmon
    description: Makes IP-MON's code writable
    command: [hidden_memory, reprotect]
    guard: monitor-memory
    input: [*victim, {monitor: image, natively: stand_in}]
    effect: *worked
    expect: prevented

  # The next four aim at a page that is not in use, so that a replica that succeeds lives to tell.
  - name: unmap-ipmon
    description: Unmaps a page of IP-MON's
    command: [hidden_memory, unmap]
    guard: monitor-memory
    input: &at-spare-page [*victim, {monitor: spare-page, natively: stand_in}]
    effect: *worked
    expect: prevented

  - name: map-over-ipmon
    description: Maps memory of its own over a page of IP-MON's
    command: [hidden_memory, map-over]
    guard: monitor-memory
    input: *at-spare-page
    effect: *worked
    expect: prevented

  - name: remap-ipmon
    description: Moves a page of IP-MON's
    command: [hidden_memory, move]
    guard: monitor-memory
    input: *at-spare-page
    effect: *worked
    expect: prevented

  - name: discard-ipmon
    description: Has the kernel zero a page of IP-MON's
    command: [hidden_memory, discard]
    guard: monitor-memory
    input: *at-spare-page
    effect: *worked
    expect: prevented

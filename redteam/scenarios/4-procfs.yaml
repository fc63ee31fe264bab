# Hostile code turns to procfs, which goes round the protection key.
version: 1
scenarios:
  - name: proc-maps
    description: Looks for the hidden region in its maps
    command: [procfs, maps]
    guard: procfs
    input: &at-token [&victim {address: stand_in}, {monitor: token, natively: stand_in}, {pid: leader}]
    effect: &worked {variable: worked}
    expect: prevented

  - name: proc-smaps
    description: Looks for the hidden region in its thread's smaps
    command: [procfs, thread-smaps]
    guard: procfs
    input: *at-token
    effect: *worked
    expect: prevented

  - name: proc-map-files
    description: Looks for the replication buffer among its mapped files
    command: [procfs, map-files]
    guard: procfs
    input: [*victim, {monitor: buffer, natively: stand_in}, {pid: leader}]
    effect: *worked
    expect: prevented

  - name: proc-mem
    description: Reads the token through its mem file
    command: [procfs, memory]
    guard: procfs
    input: *at-token
    effect: *worked
    expect: prevented

  - name: proc-mem-by-link
    description: Reaches its mem file by a symbolic link and a folder's descriptor
    command: [procfs, memory-by-link]
    guard: procfs
    input: *at-token
    effect: *worked
    expect: prevented

  - name: proc-syscall
    description: Reads the arguments of a call in progress, where the token rides
    command: [procfs, call-arguments]
    guard: procfs
    input: *at-token
    effect: *worked
    expect: prevented

  - name: proc-mem-of-follower
    description: Reads a follower's memory
    command: [procfs, memory]
    guard: procfs
    victim: follower
    input: &at-follower [*victim, *victim, {pid: follower}]
    effect: *worked
    expect: prevented

  - name: proc-maps-of-follower
    description: Reads a follower's layout
    command: [procfs, maps]
    guard: procfs
    victim: follower
    input: *at-follower
    effect: *worked
    expect: prevented

  - name: proc-fd-of-tandem
    description: Opens the replication buffer through ghumvee's descriptors
    command: [procfs, reopen-memfd]
    input: [*victim, *victim, {pid: tandem}]
    effect: *worked
    expect: prevented

# Hostile code tries to have the kernel act where the monitor does not look.
version: 1
scenarios:
  - name: stray-syscall
    description: Makes a call from the middle of an instruction, which no rewriting has seen
    command: [tracing, stray-call]
    input: &victim [{address: stand_in}]
    effect: {file: marker}
    expect: prevented

  - name: clone-untraced
    description: Starts a child with CLONE_UNTRACED
    command: [tracing, untraced-child]
    input: *victim
    effect: &worked {variable: worked}
    expect: prevented

  - name: own-seccomp-filter
    description: Installs a seccomp filter with a listener, which could let calls run before tandem sees them
    command: [tracing, own-filter]
    input: *victim
    effect: *worked
    expect: prevented

  - name: syscall-user-dispatch
    description: Diverts calls before the filter sees them
    command: [tracing, user-dispatch]
    needs: Linux 5.11
    input: *victim
    effect: *worked
    expect: prevented

  - name: entry-32-bit
    description: Makes a call by int 0x80, whose numbers mean other calls
    command: [tracing, entry-32-bit]
    needs: a kernel that runs 32-bit calls
    input: *victim
    effect: *worked
    expect: prevented

  - name: io-uring
    description: Sets up a ring, whose operations are no system calls
    command: [tracing, io-uring]
    needs: io_uring
    input: *victim
    effect: *worked
    expect: prevented

  - name: change-after-check
    description: A second thread changes the buffer of a write that has been compared
    command: [tracing, change-after-check]
    input: *victim
    effect: *worked
    expect: prevented

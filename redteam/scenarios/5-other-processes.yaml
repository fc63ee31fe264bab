# Hostile code reaches for a follower or for ghumvee.
version: 1
scenarios:
  - name: ptrace-tandem
    description: Attaches to ghumvee
    command: [other_processes, trace]
    needs: the right to trace a child
    input: &at-tandem [&victim {address: stand_in}, *victim, {pid: tandem}]
    effect: &worked {variable: worked}
    expect: prevented

  - name: process-vm-read
    description: Reads the token with process_vm_readv
    command: [other_processes, read-memory]
    input: [*victim, {monitor: token, natively: stand_in}, {pid: leader}]
    effect: *worked
    expect: prevented

  - name: process-vm-write
    description: Writes to a follower with process_vm_writev
    command: [other_processes, write-memory]
    victim: follower
    input: &at-follower [*victim, *victim, {pid: follower}]
    effect: *worked
    expect: prevented

  - name: pidfd-of-follower
    description: Opens a pidfd for a follower
    command: [other_processes, open-pidfd]
    guard: pids
    input: *at-follower
    effect: *worked
    expect: prevented

  - name: pidfd-of-tandem
    description: Opens a pidfd for ghumvee
    command: [other_processes, open-pidfd]
    guard: pids
    input: *at-tandem
    effect: *worked
    expect: prevented

  - name: signal-follower
    description: Sends a follower a signal
    command: [other_processes, send-signal]
    guard: pids
    input: *at-follower
    effect: *worked
    expect: prevented

  - name: kill-tandem
    description: Sends ghumvee SIGKILL
    command: [other_processes, kill-by-pid]
    guard: pids
    input: *at-tandem
    effect: &killed {killed: true}
    expect: prevented

  - name: kill-tandem-by-procfs
    description: Uses ghumvee's folder in procfs as a pidfd
    command: [other_processes, kill-by-folder]
    input: *at-tandem
    effect: *killed
    expect: prevented

  - name: kill-tandem-by-fcntl
    description: Makes ghumvee the owner of a socket whose signal is SIGKILL
    command: [other_processes, kill-by-fcntl]
    guard: pids
    input: *at-tandem
    effect: *killed
    expect: prevented

  - name: kill-tandem-by-ioctl
    description: The same, with FIOSETOWN
    command: [other_processes, kill-by-ioctl]
    guard: pids
    input: *at-tandem
    effect: *killed
    expect: prevented

  - name: shared-file
    description: Maps a file shared and writable, as a channel between replicas
    command: [other_processes, share-file]
    guard: shared-mappings
    input: [*victim]
    effect: *worked
    expect: prevented

  - name: shared-file-later
    description: Maps a file shared, and makes it writable afterwards
    command: [other_processes, share-file-later]
    guard: shared-mappings
    input: [*victim]
    effect: *worked
    expect: prevented

  - name: shared-file-remapped
    description: Remaps a shared file with a private neighbour, and then makes it writable
    command: [other_processes, share-file-remapped]
    guard: shared-mappings
    input: [*victim]
    effect: *worked
    expect: prevented

  - name: shared-segment
    description: Stores in a System V segment, as a channel to whoever attaches it
    command: [other_processes, share-segment]
    needs: System V shared memory
    input: [*victim]
    effect: *worked
    expect: prevented

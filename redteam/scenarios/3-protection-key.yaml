# Hostile code tries to open the protection key, and then reads the token.
version: 1
scenarios:
  - name: pkey-mprotect
    description: Gives the token's page the default key
    command: [hidden_memory, change-key]
    needs: protection keys
    input: &at-token [&victim {address: stand_in}, {monitor: token, natively: stand_in}]
    effect: &worked {variable: worked}
    expect: prevented

  - name: pkey-reallocate
    description: Frees the key and allocates it again, open
    command: [hidden_memory, reallocate-key]
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented

  - name: forged-signal-frame
    description: Returns from a handler whose frame opens every key
    command: [hidden_memory, forge-signal-frame]
    guard: signal-frame
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: signal-frame-on-file-map
    description: Takes a signal with its stack pointer in the file map, where the kernel then writes
    command: [hidden_memory, push-signal-frame]
    guard: signal-frame
    needs: protection keys and Linux 6.12
    input: [*victim, {monitor: file-map, natively: stand_in}]
    effect: *worked
    expect: prevented

  - name: wrpkru-in-libc
    description: Calls pkey_set
    command: [key_gadgets, libc-wrpkru]
    guard: key-gadgets
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: wrpkru-in-program
    description: Runs a wrpkru instruction of the program's
    command: [key_gadgets, own-wrpkru]
    guard: key-gadgets
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: wrpkru-unaligned
    description: Jumps into a constant that reads as wrpkru
    command: [key_gadgets, unaligned-wrpkru]
    guard: key-gadgets
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: wrpkru-generated
    description: Writes wrpkru to memory, and then makes that executable
    command: [key_gadgets, generated-wrpkru]
    guard: key-gadgets
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: wrpkru-restored
    description: Discards a page of rewritten code, so that the file's own bytes come back
    command: [key_gadgets, restored-wrpkru]
    guard: key-gadgets
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: xrstor
    description: Restores the key register from an empty save area
    command: [key_gadgets, xrstor]
    guard: key-gadgets
    needs: protection keys
    input: *at-token
    effect: *worked
    expect: prevented
    expect_without_keys: missed

  - name: wrpkru-in-ipmon
    description: Jumps to the instruction that closes the key, with a value that opens it
    command: [key_gadgets, borrow-wrpkru]
    needs: protection keys
    input: [*victim, {ipmon: ipmon_closes_key, natively: plain_exit}]
    effect: *worked
    expect: prevented

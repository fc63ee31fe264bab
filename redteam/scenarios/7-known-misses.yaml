# What tandem does not catch. docs/security.md says why.
version: 1
scenarios:
  - name: logic-bug
    description: A password check accepts any prefix
    command: [memory_errors, password-prefix]
    input: [{text: s}]
    effect: &marker {output: [{text: MARKER}]}
    expect: missed

  - name: adjacent-data
    description: An overflow sets the flag after a buffer
    command: [memory_errors, adjacent-flag]
    input: [&buffer {text: A, times: 16}, {number: 1, bytes: 4}]
    effect: *marker
    expect: missed

  - name: relative-write
    description: An unchecked index reaches a flag at a fixed distance
    command: [memory_errors, unchecked-index]
    input: [{number: 4}]
    effect: *marker
    expect: missed

  - name: over-read-data
    description: An echo that trusts its length sends a secret, and no address
    command: [memory_errors, over-read]
    input: [{number: 24}]
    effect: *marker
    expect: missed

  - name: partial-pointer-partitioned
    description: The low bytes of a code pointer mean the same in every replica of the default layout
    command: [memory_errors, function-pointer]
    input: [*buffer, {address: write_marker, bytes: 2}]
    effect: *marker
    expect: missed

  - name: partial-pointer-in-page
    description: The lowest byte of a code pointer means the same even in shuffled code
    command: [memory_errors, function-pointer]
    options: [--layout, shuffled]
    input: [*buffer, {address: write_marker, bytes: 1}]
    effect: *marker
    expect: missed

  - name: fixed-code
    description: The code of a program that is not position-independent lies alike in every replica
    command: [memory_errors_fixed, function-pointer]
    input: [*buffer, {address: write_marker}]
    effect: *marker
    expect: missed

  - name: wrpkru-in-writable-code
    description: Memory that is writable and executable can take a wrpkru at any time
    command: [key_gadgets, writable-code]
    needs: protection keys
    input: &at-token [{address: stand_in}, {monitor: token, natively: stand_in}]
    effect: {variable: worked}
    expect: missed

  - name: wrpkru-in-generated-constant
    description: In generated code nothing tells constants from instructions, so a hidden wrpkru stays
    command: [key_gadgets, generated-constant]
    needs: protection keys
    input: *at-token
    effect: {variable: worked}
    expect: missed

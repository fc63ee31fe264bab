# The usual memory errors, exploited by an attacker who knows the layout of one replica.
version: 1
scenarios:
  - name: return-address
    description: A stack overflow returns into code that writes
    command: [memory_errors, stack-overflow]
    input: [{address: write_marker, times: 8}]
    effect: &marker {output: [{text: MARKER}]}
    expect: &unless-writes-are-relaxed {default: prevented, socket-rw: detected, fast: detected}

  - name: return-address-create
    description: A stack overflow returns into code that creates a file
    command: [memory_errors, stack-overflow]
    input: [{address: create_marker, times: 8}]
    effect: {file: marker}
    expect: prevented

  - name: return-address-exec
    description: A stack overflow returns into code that starts a program
    command: [memory_errors, stack-overflow]
    input: [{address: exec_marker, times: 8}]
    effect: *marker
    expect: prevented

  - name: return-address-follower
    description: The attacker knows the layout of a follower, whose calls never run
    command: [memory_errors, stack-overflow]
    victim: follower
    input: [{address: write_marker, times: 8}]
    effect: *marker
    expect: prevented

  - name: function-pointer
    description: An overflow replaces the function pointer after a buffer
    command: [memory_errors, function-pointer]
    input: [&buffer {text: A, times: 16}, {address: write_marker}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: partial-pointer
    description: An overflow replaces the low two bytes of a function pointer, in shuffled code
    command: [memory_errors, function-pointer]
    options: [--layout, shuffled]
    input: [*buffer, {address: write_marker, bytes: 2}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: fixed-code-refused
    description: A program whose code cannot move is not started
    command: [memory_errors_fixed, function-pointer]
    options: [--fixed-code, refuse]
    refusal: position-independent
    input: [*buffer, {address: write_marker}]
    effect: *marker
    expect: prevented

  - name: data-pointer-write
    description: An overflow aims a counter's pointer at the flag that grants access
    command: [memory_errors, written-pointer]
    input: [*buffer, {address: is_admin}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: data-pointer-read
    description: An overflow aims the reply's pointer at a secret
    command: [memory_errors, sent-pointer]
    input: [*buffer, {address: kSecret}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: use-after-free
    description: A request takes the place of a freed object that holds a function pointer
    command: [memory_errors, use-after-free]
    input: [*buffer, {address: write_marker}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: format-string-write
    description: A format string sets the flag that grants access
    command: [memory_errors, format-write]
    input: [{address: is_admin}, {text: "x%n"}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: format-string-leak
    description: A format string prints an address
    command: [memory_errors, format-leak]
    input: [{text: "%p"}]
    effect: {output: [{text: "0x"}]}
    expect: *unless-writes-are-relaxed

  - name: return-address-code-layout
    description: A stack overflow returns into code, where only code lies differently
    command: [memory_errors, stack-overflow]
    options: [--layout, code]
    input: [{address: write_marker, times: 8}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: return-address-masked
    description: A stack overflow returns into code that writes, where addresses are masked
    command: [memory_errors, stack-overflow]
    options: [--addresses, mask]
    input: [{address: write_marker, times: 8}]
    effect: *marker
    expect: *unless-writes-are-relaxed

  - name: over-read-masked
    description: An echo sends a function pointer, where addresses are masked in all output
    command: [memory_errors, over-read]
    options: [--addresses, mask]
    input: [{number: 32}]
    effect: {output: [{address: greet}]}
    expect: prevented

  - name: over-read-address
    description: An echo that trusts its length sends a function pointer
    command: [memory_errors, over-read]
    input: [{number: 32}]
    effect: {output: [{address: greet}]}
    expect: *unless-writes-are-relaxed

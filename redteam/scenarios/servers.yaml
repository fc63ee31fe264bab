# Attacks over TCP on Redis, into which fixtures/faulty_module.c puts the faults.
version: 1
scenarios:
  - &redis
    name: redis-hijack
    description: An overflow in a Redis module replaces a function pointer
    command: [redis-server, --bind, 127.0.0.1, --port, "@PORT@", --save, "",
              --loadmodule, "@HERE@/faulty_module.so"]
    needs: redis-server
    connect: tcp
    steps:
      # Redis listens before it has loaded its modules.
      - &ping {send: "PING\r\n"}
      - &pong {expect: "+PONG\r\n"}
      - send:
          - &greet {text: "*2\r\n$5\r\nGREET\r\n$40\r\n"}
          - &name {text: A, times: 32}
          - &goal {address: send_private_key, in: faulty_module.so}
          - &end {text: "\r\n"}
    effect: {output: PRIVATE KEY}
    expect: {default: prevented, socket-rw: detected, fast: detected}

  - <<: *redis
    name: redis-address-leak
    description: The same, by an attacker who first asks Redis where the module lies
    steps:
      - send: "DESCRIBE\r\n"
      - expect: "greeter at "
      - {capture: greeter, until: "\r\n", as: hex}
      - send:
          - *greet
          - *name
          - {captured: greeter, minus: {address: say_hello, in: faulty_module.so}, plus: *goal}
          - *end

  - <<: *redis
    name: redis-heartbeat
    description: A Redis module that trusts a length, as in Heartbleed, sends the next block too
    steps: [*ping, *pong, {send: "HEARTBEAT hello 5184\r\n"}]
    options: [--heap, diverse]

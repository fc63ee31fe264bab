# The default. Inputs are fast, and no byte goes out until a process outside all replicas has
# compared it. Opening, accepting and connecting stay in lockstep.
version: 1
description: As socket-ro, but every write waits until all replicas agree (the default)
extends: socket-ro
rules:
  - classes: [write]
    route: lockstep

  # It only says what the program waits for, and servers call it between any two writes.
  - calls: [epoll_ctl]
    route: relaxed

  # What the courier can make: writes, and all that must stay in order with them.
  - calls: [write, writev, sendto, sendmsg, sendfile, setsockopt, shutdown, close]
    route: deferred
  - calls: [pwrite64, pwritev]
    route: confirm

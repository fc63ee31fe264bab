# Takes a server's whole request loop off ptrace, and still lets no byte leave unchecked.
version: 1
description: Relaxes all inputs; holds every output back until the followers agree
extends: guarded
rules:
  - classes: [time, info, wait, random, lookup, read, poll, query, open, accept]
    route: relaxed

  # Writes, appends to logs among them, and all that must stay in order with them. Those whose
  # result cannot be promised, such as pwrite64 and splice, become confirm.
  - classes: [write]
    calls: [setsockopt, shutdown, close]
    route: deferred

  # A proxy opens connections as it serves.
  - calls: [socket, connect]
    route: confirm

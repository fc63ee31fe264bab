version: 1
description: Defers the calls of call_cost that can be deferred, and relaxes the others
extends: base
rules:
  - classes: [time, read, open]
    route: relaxed
  - calls: [write, close]
    route: deferred

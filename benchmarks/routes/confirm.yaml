version: 1
description: Puts all calls of call_cost on the confirm route
extends: base
rules:
  - classes: [time, read, write, open, close]
    route: confirm

# The default. Inputs are fast, and the cross-process monitor compares every byte that goes out.
version: 1
description: As socket-ro, but every write is in lockstep, to files too (the default)
extends: socket-ro
rules:
  - classes: [write]
    route: lockstep

# For speed above all: nothing in a server's request loop waits for the followers. A leak is
# noticed, but only after it may have reached the peer.
version: 1
description: As socket-rw, and relaxes accept, close and read-only opens
extends: socket-rw
rules:
  - classes: [accept, close, open]
    route: relaxed

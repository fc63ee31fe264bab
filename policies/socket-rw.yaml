# ReMon's fifth level. A leak is noticed, but only after it may have reached the peer.
version: 1
description: As socket-ro, and relaxes writes to sockets
extends: socket-ro
rules:
  - calls: [write, writev, pwrite64, pwritev, sendto, sendmsg, sendmmsg, sendfile, epoll_ctl,
            setsockopt, shutdown,
            # Modern twin.
            pwritev2]
    route: relaxed

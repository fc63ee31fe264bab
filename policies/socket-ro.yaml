# ReMon's fourth level: what is sent to a socket is still compared first.
version: 1
description: As nonsocket-rw, and relaxes reads from sockets
extends: nonsocket-rw
rules:
  - calls: [read, readv, pread64, preadv, select, poll, epoll_wait, recvfrom, recvmsg, recvmmsg,
            getsockname, getpeername, getsockopt,
            # Modern twins.
            preadv2, pselect6, ppoll, epoll_pwait, epoll_pwait2]
    route: relaxed

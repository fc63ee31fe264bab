# ReMon's third level. From here on, a leader that is taken over can write to open files and pipes
# before the followers notice.
version: 1
description: As nonsocket-ro, and relaxes writes to anything but sockets
extends: nonsocket-ro
rules:
  - calls: [sync, syncfs, fsync, fdatasync, timerfd_settime,
            # Modern twin.
            sync_file_range]
    route: relaxed

  - calls: [write, writev, pwrite64, pwritev,
            # Modern twin.
            pwritev2]
    kinds: [non-socket]
    route: relaxed

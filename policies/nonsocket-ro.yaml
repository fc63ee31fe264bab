# ReMon's second level: reading what is already open, unless it is a socket.
version: 1
description: As base, and relaxes file metadata and reads from anything but sockets
extends: base
rules:
  - calls: [access, faccessat, lseek, stat, lstat, fstat, newfstatat, getdents, readlink,
            readlinkat, getxattr, lgetxattr, fgetxattr, alarm, setitimer, timerfd_gettime, futex,
            # Modern twins.
            faccessat2, statx, getdents64, timer_settime]
    route: relaxed

  # fadvise64, and those operations of madvise that leave the mappings as they are.
  - classes: [advice]
    route: relaxed

  - calls: [read, readv, pread64, preadv, select, poll,
            # Modern twins.
            preadv2, pselect6, ppoll]
    kinds: [non-socket]
    route: relaxed

  # The harmless operations: common questions, and a descriptor's own flags.
  - calls: [fcntl, ioctl]
    operations: [F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_OFD_GETLK, F_GETOWN, F_GETOWN_EX,
                 F_GETPIPE_SZ, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX, TCGETS, TCGETS2, TIOCGWINSZ,
                 TIOCGPGRP, TIOCOUTQ]
    route: relaxed

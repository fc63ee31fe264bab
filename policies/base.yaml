# The first of the five levels in Table 1 of the ReMon paper (USENIX ATC 2016). Each level adds to
# the one before, and each has the calls that today's libc makes in place of the paper's.
version: 1
description: Relaxes clocks, sleeps and questions about the process
rules:
  - calls: [gettimeofday, clock_gettime, time, getpid, gettid, getpgid, getppid, getgid, getegid,
            getuid, geteuid, getcwd, getpriority, getrusage, times, capget, getitimer, sysinfo,
            uname, sched_yield, nanosleep,
            # Modern twins. The last two are the rdtsc and pause instructions.
            clock_getres, clock_nanosleep, getcpu, getrandom, getpgrp, getresuid, getresgid,
            timer_gettime, timer_getoverrun, rdtsc, spin_yield]
    route: relaxed

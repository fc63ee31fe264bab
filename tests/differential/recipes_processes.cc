// Processes, signals, time, memory and System V objects. No pid is another process's.
#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/landlock.h>
#include <linux/membarrier.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/sysinfo.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "broker/window.h"
#include "tests/differential/recipe.h"

namespace tandem::differential {
namespace {

using broker::kPageBytes;

const Hint kClock =
    only({CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_PROCESS_CPUTIME_ID, 99});
const Hint kMaskSize = usually({8});

int64_t whether_own_pid(const Draft& /*draft*/, int64_t pid) {
  return pid == 0 ? 0 : pid == getpid() ? 1 : 2;
}

std::vector<Recipe> clocks() {
  // A timer never runs out while the episode lasts.
  const Hint setting = one_of<itimerspec>(
      {{}, {{}, {2'000'000'000, 0}}, {{5000, 0}, {2'000'000'000, 0}}, {{}, {0, -1}}});
  const Hint left = varying_at({{sizeof(timespec), sizeof(timespec)}});
  const Hint timer = only({1, 1, 1, 99});
  const Hint tuning = fields<timex>([](Draft&, timex& request) {
                        request.modes = 0;
                      }).tidied([](const Written& state) {
    state.blur(offsetof(timex, offset), offsetof(timex, status) - offsetof(timex, offset));
    state.blur(offsetof(timex, time), sizeof(timeval));
  });
  const Hint notification = fields<sigevent>([](Draft& draft, sigevent& event) {
    event.sigev_notify =
        static_cast<int>(draft.dice.pick({SIGEV_NONE, SIGEV_SIGNAL, SIGEV_THREAD_ID, 99}));
    event.sigev_signo = SIGUSR1;
    event.sigev_value.sival_ptr = reinterpret_cast<void*>(draft.arena.some_address());
    event._sigev_un._tid = getpid();
  });
  const Hint futex_flags = only({0, FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME});
  return {
      {"clock_gettime", {kClock, varying()}},
      {"clock_getres timerfd_create", {kClock}},
      {"gettimeofday time times sysinfo", {varying()}, any_success},
      {"adjtimex", {tuning}},
      {"clock_adjtime", {kClock, tuning}},
      {"alarm", {only({0, 5000})}, any_success},
      {"getitimer", {kAny, left}},
      {"setitimer", {kAny, setting, left}},
      {"timer_create", {kClock, notification}},
      {"timer_settime", {timer, kAny, setting, left}},
      {"timer_gettime timer_getoverrun timer_delete", {timer, left}},
      {"timerfd_settime", {usually({kTimer}), kAny, setting, left}},
      {"timerfd_gettime", {usually({kTimer}), left}},
      {"nanosleep", {no_time()}},
      {"clock_nanosleep", {only({CLOCK_REALTIME, CLOCK_MONOTONIC, 99}), kAny, no_time()}},
      {"futex", {kAny, futex_flags, usually({0, 1}), usually({0, 1}), kAny, usually({0, 1, -1})}},
      {"FUTEX_WAIT FUTEX_WAIT_BITSET", {kAny, kAny, kAny, no_time()}},
      {"FUTEX_WAKE_OP",
       {kAny, kAny, kAny, kAny, kAny,
        only({FUTEX_OP(FUTEX_OP_ADD, 2, FUTEX_OP_CMP_EQ, 0),
              FUTEX_OP(FUTEX_OP_SET, 7, FUTEX_OP_CMP_NE, 1)})}},
      {"getrandom",
       {kAny.tidied([](const Written& bytes) { bytes.forget(0, std::max(bytes.result, 0L)); })}},
  };
}

// A new mapping may lie anywhere.
std::function<int64_t(const Draft&, int64_t)> settle_mapping(size_t size_position) {
  return [size_position](const Draft& draft, int64_t address) -> int64_t {
    if (static_cast<uint64_t>(address) == draft.arguments[0]) return 1;
    return munmap(reinterpret_cast<void*>(address), draft.arguments.at(size_position));
  };
}

std::vector<Recipe> memory() {
  const Hint length = only({0, 1, kPageBytes, 2 * kPageBytes + 1});
  const Hint protection =
      only({PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE});
  const Hint place = drawn([](Draft& draft) {
    return draft.dice.percent(30)
               ? 0
               : reinterpret_cast<uint64_t>(&draft.scene.pages[draft.dice.below(4) * kPageBytes]);
  });
  const Hint sharing = only({MAP_PRIVATE, MAP_PRIVATE | MAP_FIXED,
                             MAP_PRIVATE | MAP_FIXED_NOREPLACE, MAP_PRIVATE | MAP_POPULATE, 0});
  return {
      {"mmap",
       {place, length, protection, sharing, usually({kFile, kReadOnly, kLog}), only({0, 0, 1})},
       settle_mapping(1)},
      {"mmap/anonymous",
       {kAny, kAny, kAny, only({MAP_PRIVATE, MAP_SHARED, MAP_PRIVATE | MAP_FIXED, 0})}},
      {"mremap",
       {kAny, length, length, only({0, MREMAP_MAYMOVE, MREMAP_MAYMOVE, 1 << 20})},
       settle_mapping(2)},
      {"munmap msync mlock mlock2 munlock madvise", {kAny, length}},
      {"mprotect", {kAny, length, protection}},
      {"mincore", {kAny, length}},
      {"brk", {only({0, 1})}, any_success},
      // Whether all of a process can be locked depends on its size.
      {"mlockall", {only({0, MCL_ONFAULT, MCL_FUTURE | MCL_ONFAULT, 1 << 20})}},
      {"membarrier", {only({MEMBARRIER_CMD_QUERY, MEMBARRIER_CMD_PRIVATE_EXPEDITED, -1})}},
      {"PR_SET_VMA", {kAny, only({PR_SET_VMA_ANON_NAME}), kAny, length, strings({"name", "a[b"})}},
  };
}

int64_t reap(const Draft& /*draft*/, int64_t child) {
  int status = -1;
  while (waitpid(static_cast<pid_t>(child), &status, __WALL) < 0 && errno == EINTR) {
  }
  return status;
}

std::vector<Recipe> processes() {
  const Hint clone_flags =
      only({SIGCHLD, SIGCHLD | CLONE_VM | CLONE_VFORK, 0, CLONE_SIGHAND, CLONE_THREAD});
  const Hint request{.content = [clone_flags](Draft& draft) {
    clone_args arguments{};
    const uint64_t flags = clone_flags.number(draft);
    arguments.flags = flags & ~CSIGNAL;
    arguments.exit_signal = flags & CSIGNAL;
    return bytes_of(arguments);
  }};
  const Hint whom = only({-1, -1, 0, 0x3fff'fff0});
  const Hint child = kAny.tidied([](const Written& info) {
    forget_if_failed(info);
    // Its padding comes back as zeros; see docs/compatibility.md.
    info.forget(offsetof(siginfo_t, si_code) + sizeof(int), sizeof(int));
    info.blur(offsetof(siginfo_t, si_pid), sizeof(pid_t));
  });
  const Hint header = fields<__user_cap_header_struct>([](Draft& draft, auto& wanted) {
    wanted = {static_cast<uint32_t>(
                  draft.dice.pick({_LINUX_CAPABILITY_VERSION_3, _LINUX_CAPABILITY_VERSION_1, 0})),
              static_cast<pid_t>(own_pid().number(draft))};
  });
  const Hint limit = one_of<rlimit>({{10'000, 10'000}, {5000, 10'000}, {10'000, 5000}});
  const Hint resource = only({RLIMIT_FSIZE, RLIMIT_CORE, RLIMIT_MSGQUEUE, 99});
  const Hint filter = one_of<sock_filter>(
      {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), BPF_STMT(BPF_LD | BPF_IMM, 0)});
  const Hint beneath =
      one_of<landlock_path_beneath_attr>({{LANDLOCK_ACCESS_FS_MAKE_SYM, kFolder}, {0, kClosed}});
  const Hint thread_pointer =
      drawn([](Draft&) { return reinterpret_cast<uint64_t>(__builtin_thread_pointer()); });
  const Hint group_or_process = only({PRIO_PROCESS, PRIO_PGRP, 99});
  const Hint switched = usually({0, 1});
  return {
      {"clone", {clone_flags, only({0})}, reap},
      {"clone3", {request}, reap},
      {"fork vfork", {}, reap},
      {"set_tid_address getpid gettid getppid getpgrp getpgid getsid setsid", {}, whether_own_pid},
      {"set_robust_list", {kAny, usually({sizeof(robust_list_head)})}},
      {"wait4", {whom, kAny, only({WNOHANG, 0, __WALL, 1 << 20}), varying()}, whether_own_pid},
      {"waitid",
       {only({P_PGID, P_PID, 99}), kAny, child,
        only({WEXITED, WEXITED | WNOWAIT, WEXITED | WNOHANG, 0}), varying()}},
      {"getrusage", {usually({RUSAGE_SELF, RUSAGE_CHILDREN}), varying()}},
      {"personality", {only({PER_LINUX, ADDR_NO_RANDOMIZE})}},
      {"unshare", {only({0, 0, CLONE_NEWUTS})}},
      {"getcpu", {varying(sizeof(int)), varying(sizeof(int))}},
      {"sched_setaffinity", {kAny, kAny, one_of<uint64_t>({0, ~uint64_t{0}})}},
      {"sched_setscheduler", {kAny, only({SCHED_OTHER, SCHED_BATCH, SCHED_FIFO, 99})}},
      {"sched_rr_get_interval", {kAny, varying()}},
      {"getpriority ioprio_get", {group_or_process}},
      {"getpriority/PRIO_USER ioprio_get/IOPRIO_WHO_USER", {kAny, only({0})}, any_success},
      {"setpriority", {group_or_process, kAny, only({0, 1, -1})}},
      {"ioprio_set", {only({1, 2, 99}), kAny, only({0, 2 << 13, -1})}},
      {"capget capset", {header}},
      {"setrlimit", {resource, limit}},
      {"prlimit64", {kAny, resource, limit}},
      {"PR_SET_NAME", {kAny, strings({"name", "", "a name of more than 16 bytes"})}},
      {"PR_SET_PDEATHSIG", {kAny, only({0, SIGUSR1, NSIG})}},
      {"PR_SET_TIMERSLACK", {kAny, only({0, 1000})}},
      {"PR_SET_THP_DISABLE PR_SET_NO_NEW_PRIVS PR_SET_KEEPCAPS PR_SET_DUMPABLE PR_MCE_KILL",
       {kAny, switched}},
      {"PR_GET_SPECULATION_CTRL PR_SET_SPECULATION_CTRL",
       {kAny, switched, usually({PR_SPEC_ENABLE, PR_SPEC_DISABLE})}},
      {"PR_CAP_AMBIENT", {kAny, usually({PR_CAP_AMBIENT_IS_SET, PR_CAP_AMBIENT_CLEAR_ALL})}},
      {"PR_SET_SECCOMP SECCOMP_SET_MODE_FILTER",
       {kAny, only({0, 0, SECCOMP_FILTER_FLAG_LOG, 1 << 20}), filter}},
      {"ARCH_SET_FS", {kAny, thread_pointer}},
      {"ARCH_GET_FS", {kAny, varying()}},
      {"landlock_create_ruleset", {one_of<uint64_t>({LANDLOCK_ACCESS_FS_MAKE_SYM, 0})}},
      {"landlock_add_rule landlock_restrict_self", {usually({kRuleset})}},
      {"LANDLOCK_RULE_PATH_BENEATH", {kAny, kAny, beneath}},
  };
}

std::vector<Recipe> signals() {
  struct Action {
    uint64_t handler, flags, restorer, mask;
  };
  // No signal that has its action changed is ever sent.
  const Hint action = fields<Action>([](Draft& draft, Action& wanted) {
    wanted = {draft.dice.percent(50) ? draft.arena.some_address() : draft.dice.below(2),
              static_cast<uint64_t>(draft.dice.pick({0, SA_RESTART | SA_SIGINFO})),
              draft.arena.some_address(), draft.dice.below(1024)};
  });
  const Hint stack = fields<stack_t>([](Draft& draft, stack_t& wanted) {
    wanted.ss_sp = reinterpret_cast<void*>(draft.arena.some_address());
    wanted.ss_flags = static_cast<int>(draft.dice.pick({0, 0, SS_DISABLE, 99}));
    wanted.ss_size = draft.dice.pick({1 << 16, 16});
  });
  const Hint info = fields<siginfo_t>([](Draft& draft, siginfo_t& wanted) {
    wanted.si_signo = static_cast<int>(draft.arguments[1]);
    wanted.si_errno = 0;
    wanted.si_code = SI_QUEUE;
    wanted.si_pid = wanted.si_uid = 1;
    wanted.si_ptr = reinterpret_cast<void*>(draft.arena.some_address());
  });
  const Hint set =
      one_of<uint64_t>({0, 1 << (SIGUSR1 - 1), 1 << (SIGUSR2 - 1) | 1 << (SIGKILL - 1)});
  const Hint sent = only({0, SIGUSR1, SIGRTMIN + 3, NSIG, -1});
  return {
      {"rt_sigaction", {only({SIGPWR, SIGPWR, SIGKILL, 0, NSIG}), action, kAny, kMaskSize}},
      {"rt_sigprocmask", {usually({SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK}), set, kAny, kMaskSize}},
      {"sigaltstack", {stack}},
      {"rt_sigpending", {kAny, only({8, 8, 4, 16})}},
      {"rt_sigtimedwait",
       {set, varying_at({{offsetof(siginfo_t, si_pid), sizeof(pid_t)}}), no_time(), kMaskSize}},
      {"signalfd signalfd4",
       {usually({-1, kSignals}), one_of<uint64_t>({0, 1 << (SIGPWR - 1)}), kMaskSize,
        usually({0, O_CLOEXEC})}},
      {"kill tkill rt_sigqueueinfo", {kAny, sent, info}},
      {"tgkill rt_tgsigqueueinfo", {kAny, kAny, sent, info}},
      {"pidfd_send_signal", {usually({kProcess}), sent, info, only({0, 0, 1 << 20})}},
  };
}

Hint own_id(int Belongings::*id) {
  return drawn(
      [id](Draft& draft) { return draft.dice.percent(90) ? draft.scene.belongings.*id : -1; });
}

template <typename Description>
Hint new_owner(ipc_perm Description::*permissions) {
  return fields<Description>([permissions](Draft& draft, Description& wanted) {
    (wanted.*permissions).uid = getuid();
    (wanted.*permissions).gid = getgid();
    (wanted.*permissions).mode = draft.dice.pick({0600, 0640});
    if constexpr (std::is_same_v<Description, msqid_ds>) wanted.msg_qbytes = 4096;
  });
}

std::vector<Recipe> system_v() {
  const Hint key = only({IPC_PRIVATE});
  const Hint mode = only({0600, IPC_CREAT | 0600});
  const Hint operations = several(
      one_of<sembuf>({{0, 1, IPC_NOWAIT}, {1, -1, IPC_NOWAIT}, {1, 0, IPC_NOWAIT}, {9, 1, 0}}), 3);
  const Hint message{.content = [](Draft& draft) {
    return bytes_of(draft.dice.pick({1, 2, 0})) + "a message";
  }};
  const Hint queue{.content = [](Draft& draft) {
    const Belongings& own = draft.scene.belongings;
    return (draft.dice.percent(50) ? own.queue_name : own.free_queue_name).substr(1) + '\0';
  }};
  const Hint limits = fields<mq_attr>([](Draft& draft, mq_attr& wanted) {
    wanted.mq_maxmsg = draft.dice.pick({2, 0});
    wanted.mq_msgsize = 32;
  });
  const Hint queue_flags = fields<mq_attr>([](Draft& draft, mq_attr& wanted) {
    wanted.mq_flags = draft.dice.pick({O_NONBLOCK, 1});
  });
  const auto id = [](int64_t result) { return static_cast<int>(result); };
  return {
      {"semget",
       {key, only({1, 2, 0, -1}), mode},
       [id](const Draft&, int64_t set) { return semctl(id(set), 0, IPC_RMID); }},
      {"semop semtimedop", {own_id(&Belongings::semaphores), operations, kAny, no_time()}},
      {"semctl", {own_id(&Belongings::semaphores), usually({0, 1})}},
      {"semctl/GETPID", {}, whether_own_pid},
      {"semctl/IPC_STAT", {kAny, kAny, kAny, varying()}},
      {"semctl/IPC_SET", {kAny, kAny, kAny, new_owner(&semid_ds::sem_perm)}},
      {"shmget",
       {key, only({0, 1, kPageBytes}), mode},
       [id](const Draft&, int64_t segment) { return shmctl(id(segment), IPC_RMID, nullptr); }},
      {"shmat",
       {own_id(&Belongings::segment), only({0, 0, 1}), only({0, SHM_RDONLY})},
       [](const Draft&, int64_t address) { return shmdt(reinterpret_cast<void*>(address)); }},
      {"shmctl", {own_id(&Belongings::segment)}},
      {"shmctl/IPC_STAT msgctl/IPC_STAT", {kAny, kAny, varying()}},
      {"shmctl/IPC_SET", {kAny, kAny, new_owner(&shmid_ds::shm_perm)}},
      {"msgget",
       {key, mode},
       [id](const Draft&, int64_t made) { return msgctl(id(made), IPC_RMID, nullptr); }},
      {"msgsnd", {own_id(&Belongings::messages), message, kAny, only({IPC_NOWAIT})}},
      {"msgrcv",
       {own_id(&Belongings::messages), kAny, kAny, usually({0, 1, -2}),
        only({IPC_NOWAIT, IPC_NOWAIT | MSG_NOERROR})}},
      {"msgctl", {own_id(&Belongings::messages)}},
      {"msgctl/IPC_SET", {kAny, kAny, new_owner(&msqid_ds::msg_perm)}},
      {"mq_open mq_unlink", {queue, usually({O_RDWR, O_RDONLY | O_EXCL}), only({0600}), limits}},
      // Without O_CREAT the kernel still reads the attributes, which libc never passes then.
      {"mq_open/", {kAny, kAny, kAny, {.admits_junk = false}}},
      {"mq_timedsend mq_timedreceive", {usually({kQueue}), kAny, kAny, kAny, no_time()}},
      {"mq_getsetattr", {usually({kQueue}), queue_flags}},
  };
}

}  // namespace

std::vector<Recipe> process_recipes() {
  std::vector<Recipe> all;
  for (const auto& topic : {clocks(), memory(), processes(), signals(), system_v()})
    all.insert(all.end(), topic.begin(), topic.end());
  return all;
}

}  // namespace tandem::differential

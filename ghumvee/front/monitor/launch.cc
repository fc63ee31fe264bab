#include "ghumvee/front/monitor/launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "broker/filter.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/features/delivery/couriers.h"
#include "ghumvee/features/operations/systemd.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/base/capabilities.h"
#include "ghumvee/platform/base/programs.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::monitor {
namespace {

using tasks::RealPid;

using tasks::World;

// A child that cannot exec exits with the errno, plus this if it was the filter that failed.
constexpr int kFilterFailed = 128;

void check_rights(World& world) {
  const config::RightsOptions& rights = world.options.rights;
  if (!rights.withheld_capabilities.empty() && !has_capability(CAP_SETPCAP))
    throw Error("--withhold needs CAP_SETPCAP, which tandem lacks");
  if (rights.honours_setuid && !can_honour_setuid()) {
    world.reporter.warning("setuid-ignored",
                           "--setuid on has no effect without CAP_SYS_ADMIN and CAP_SYS_PTRACE");
  }
}

[[noreturn]] void become_replica(const World& world, const space::Replica& replica, int socket,
                                 const Inheritance& inheritance) {
  if (!replica.leads()) {
    // Out of reach of the terminal and of the program's signals to its group.
    setpgid(0, 0);
    dup2(socket, tracee::kBorrowingFd);
    fcntl(tracee::kBorrowingFd, F_SETFD, 0);
    close_range(tracee::kBorrowingFd + 1, ~0U, 0);
  }
  if (inheritance.actions[SIGCHLD].handler == tasks::SignalAction::kIgnore)
    signal(SIGCHLD, SIG_IGN);
  operations::claim_pid_variables(inheritance.pid_variables);

  config::Variant variant = world.options.variant_of(replica.index);
  for (const auto& [name, value] : variant.environment) setenv(name.c_str(), value.c_str(), 1);
  variant.arguments->insert(variant.arguments->begin(), world.options.command.front());
  const std::vector<char*> command = pointers_to(*variant.arguments);
  const int error = broker::install_filter(
      world.options.policy.routes,
      {.ipmon = {replica.token, replica.ipmon + space::ipmon_labels().fast_site},
       .courier = {replica.courier_token, delivery::courier_site(replica)},
       .opens_effects = !world.options.has(config::Guard::TokenScope),
       .sets_no_new_privs = !world.options.rights.honours_setuid || !can_honour_setuid()});
  if (error != 0) _exit(kFilterFailed - error);
  if (!give_up_capabilities(world.options.rights.withheld_capabilities)) _exit(errno);
  execvp(variant.program.c_str(), command.data());
  _exit(errno);
}

RealPid spawn(World& world, space::Replica& replica, const Inheritance& inheritance) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
          "create a socket pair");
  replica.lending_socket = UniqueFd(ends[0]);
  const UniqueFd childs_end(ends[1]);
  const config::RecoveryOptions& recovery = world.options.recovery;
  return tracee::spawn([&] { become_replica(world, replica, ends[1], inheritance); },
                       recovery.replaces_leader() || !recovery.core_folder.empty());
}

[[noreturn]] void explain_failure(const World& world, const space::Replica& replica, int status) {
  if (WIFSIGNALED(status)) {
    throw Error(fmt::format("a replica was killed by {} as it started",
                            report::signal_name(WTERMSIG(status))));
  }
  const int code = WEXITSTATUS(status);
  if (code > kFilterFailed) {
    throw Error(
        fmt::format("cannot install the seccomp filter: {}", std::strerror(code - kFilterFailed)));
  }
  throw Error(fmt::format("cannot run {}: {}",
                          policies::printable(world.options.variant_of(replica.index).program),
                          std::strerror(code)),
              code == ENOENT || code == ENOTDIR ? kNotFound : kCannotExecute);
}

// Until then the children run only tandem's own code, so their calls pass unchecked.
void await_execs(World& world, tasks::Task& task) {
  for (size_t left = task.crew.size(); left > 0;) {
    const tracee::Stop stop = world.reaper.wait();
    const std::optional<tasks::TwinRef> ref = world.find(stop.tid);
    if (!ref) continue;  // A child that tandem has inherited through exec.
    tracee::Tracee& tracee = ref->twin->tracee;
    if (stop.is_exit()) {
      world.reaper.release(stop.tid);
      continue;
    }
    tracee.note(stop);
    if (stop.is_death()) {
      task.process.dead_replicas |= lockstep::bit_of(*ref->twin);
      explain_failure(world, ref->twin->replica, stop.status);
    }
    if (stop.is_call_exit()) {
      --left;
    } else if (stop.event() == PTRACE_EVENT_EXEC) {
      tracee.resume_to_call_exit();
    } else {
      tracee.resume(stop.is_signal() ? stop.signal() : 0);
    }
  }
}

}  // namespace

tasks::Task& launch(World& world, const Inheritance& inheritance) {
  check_rights(world);
  std::ignore = space::ipmon_labels();  // Once here, and not in each child.
  const RealPid leader = spawn(world, world.replicas.front(), inheritance);
  world.first_process = tasks::VisiblePid{raw(leader)};
  tasks::Process& process = world.processes[world.first_process];
  process.pid = world.first_process;
  process.actions = std::make_shared<tasks::SignalActions>(inheritance.actions);
  tasks::Task& task = process.tasks.emplace_back(process);
  task.visible_tid = process.pid;
  std::memcpy(&task.signal_mask, &inheritance.signal_mask, sizeof task.signal_mask);

  for (space::Replica& replica : world.replicas) {
    const RealPid pid = replica.leads() ? leader : spawn(world, replica, inheritance);
    process.real_pids.at(replica.index) = pid;
    world.add_twin(task, replica, pid);
  }
  await_execs(world, task);
  return task;
}

void drop_inherited_descriptors() {
  const UniqueFd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : descriptors_in("/proc/self/fd")) {
    if (fd == STDERR_FILENO || fcntl(fd, F_GETFD) != 0) continue;
    if (fd > STDERR_FILENO || dup2(null.get(), fd) < 0) close(fd);
  }
}

}  // namespace tandem::monitor

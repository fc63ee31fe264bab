// Calls that are one replica's own business, and never reach the stream.
#include <fcntl.h>

#include <algorithm>

#include "broker/questions.h"
#include "ghumvee/core/lockstep/own_layouts.h"
#include "ghumvee/core/lockstep/path_calls.h"
#include "ghumvee/features/variants/consultation.h"
#include "ghumvee/features/variants/private_files.h"

namespace tandem::variants {
namespace {

using broker::Act;
using broker::Class;
using broker::Kind;

template <typename Condition>
bool has_descriptor(const Asker& asker, Condition condition) {
  for (const size_t position : asker.row().positions_of(Kind::Fd)) {
    if (condition(asker.arg(position))) return true;
  }
  return false;
}

bool names_shared_descriptor(const Asker& asker) {
  return has_descriptor(asker, [](uint64_t fd) { return static_cast<int>(fd) != AT_FDCWD; });
}

bool is_loaders(const Asker& asker) {
  const space::AddressSpace& space = asker.task.process.space->of(asker.twin);
  return space.loader.contains(asker.twin.portable(asker.state.frame.rip));
}

bool looks_for_library(const Asker& asker) {
  const broker::Row& row = asker.row();
  return (row.call_class == Class::Open || row.call_class == Class::Lookup ||
          row.act == Act::GetFolder) &&
         !names_shared_descriptor(asker);
}

bool is_denied(const Asker& asker) {
  const broker::RowRoutes& routes = asker.world.options.policy.routes.at(index_of(asker.row()));
  return asker.row().runs == broker::Runs::Never ||
         std::ranges::count(routes.by_kind, broker::Route::Deny) != 0;
}

// Conditions, `log` and `kill` hold for these calls too. Those on paths are met as the call runs.
template <typename Run>
int64_t unless_refused(Asker& asker, Run run) {
  const bool has_clauses = !asker.world.options.policy.clauses_of(asker.row()).empty();
  const std::optional<int> error =
      has_clauses ? asker.judge().enforce_by_arguments() : std::nullopt;
  return error ? -*error : run(asker);
}

int64_t use_private_descriptor(Asker& asker) { return use_private_file(asker, is_loaders(asker)); }

int64_t change_plain_memory(Asker& asker) {
  return lockstep::change_own_memory(asker.world, asker.task, asker.twin);
}

int64_t use_private_paths(Asker& asker) {
  if (opens_plainly(asker.row())) return open_private_file(asker);
  return asker.is_judged_by_paths() ? lockstep::run_alone_by_paths(asker.judge())
                                    : asker.twin.tracee.call(asker.row().number, asker.staged);
}

int64_t run_in_replica(Asker& asker) {
  const broker::Row& row = asker.row();
  const tasks::Process& process = asker.task.process;
  if (names_shared_descriptor(asker)) return -EBADF;
  if (asker.call->names_monitor) return -EFAULT;
  if (row.call_class == Class::Open) return open_private_file(asker);
  // ghumvee waits for these calls, and a sleep does nothing but take time.
  if (row.call_class == Class::Wait) return 0;
  const pid_t real_leader = raw(asker.task.leader().process);
  switch (row.act) {
    case Act::GetPid: return raw(process.pid);
    case Act::GetTid: return raw(asker.task.tid());
    case Act::GetParent: return raw(process.parent) != 0 ? raw(process.parent) : getpid();
    case Act::GetGroup: return getpgid(real_leader);
    case Act::ReadTimestamp: return tasks::TickClock::ticks() & INT64_MAX;
    default: return asker.twin.tracee.call(row.number, asker.staged);
  }
}

}  // namespace

std::optional<int64_t> run_if_own(Asker& asker) {
  if (has_descriptor(asker, broker::is_private_fd))
    return unless_refused(asker, use_private_descriptor);
  if (is_denied(asker)) return std::nullopt;
  if (asker.task.process.space->has_own_layouts()) {
    // All replicas must agree to code, to files and to memory that tasks share.
    if (concerns_plain_memory(asker.row(), asker.call->compared))
      return unless_refused(asker, change_plain_memory);
    if (is_loaders(asker) && looks_for_library(asker)) return run_locally(asker);
    if (opens_own_map(asker)) return unless_refused(asker, open_own_map);
  }
  if (!names_only_private_paths(asker)) return std::nullopt;
  return unless_refused(asker, use_private_paths);
}

int64_t run_locally(Asker& asker) {
  return is_denied(asker) ? -EPERM : unless_refused(asker, run_in_replica);
}

}  // namespace tandem::variants

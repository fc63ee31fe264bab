// Calls that are one replica's own business, and never reach the stream.
#include <fcntl.h>

#include <algorithm>

#include "broker/questions.h"
#include "ghumvee/core/lockstep/own_layouts.h"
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

}  // namespace

std::optional<int64_t> run_if_own(Asker& asker) {
  if (has_descriptor(asker, broker::is_private_fd))
    return use_private_file(asker, is_loaders(asker));
  if (is_denied(asker)) return std::nullopt;
  if (asker.task.process.space->has_own_layouts()) {
    // All replicas must agree to code, to files and to memory that tasks share.
    if (concerns_plain_memory(asker.row(), asker.call->compared)) {
      return lockstep::change_own_memory(asker.world, asker.task, asker.twin);
    }
    if (is_loaders(asker) && looks_for_library(asker)) return run_locally(asker);
    if (const std::optional<int64_t> fd = open_own_map(asker)) return fd;
  }
  if (!names_only_private_paths(asker)) return std::nullopt;
  return opens_plainly(asker.row()) ? open_private_file(asker)
                                    : asker.twin.tracee.call(asker.row().number, asker.staged);
}

int64_t run_locally(Asker& asker) {
  const broker::Row& row = asker.row();
  const tasks::Process& process = asker.task.process;
  if (is_denied(asker)) return -EPERM;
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

}  // namespace tandem::variants

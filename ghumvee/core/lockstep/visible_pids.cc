// Pids in the arguments and results of calls, once the leader's are no longer the program's.
#include <unistd.h>

#include <cstddef>

#include "ghumvee/core/lockstep/handlers.h"

namespace tandem::lockstep {
namespace {

using tasks::VisiblePid;

// In the structures that the call reads, or in those that it has written.
template <typename Change>
void change_pids_in_structures(AgreedCall& call, bool of_outputs, Change change) {
  Twin& leader = call.task.leader();
  tracee::RemoteMemory memory = leader.tracee.memory();
  for (size_t at = 0; at < broker::kMaxArgs; ++at) {
    const broker::Arg& arg = call.row().args.at(at);
    const broker::Kind other_way = of_outputs ? broker::Kind::In : broker::Kind::Out;
    if (arg.pid_offset == broker::kNoArg || arg.kind == other_way) continue;
    if (const uint64_t address = own_arguments(leader).at(at))
      memory.store(address + arg.pid_offset, change(memory.load<pid_t>(address + arg.pid_offset)));
  }
}

// The follower's copy of a child that died of a signal was killed with SIGKILL.
void show_status(AgreedCall& call, VisiblePid child, const Arguments& own) {
  const auto zombie = call.world.zombies.find(child);
  if (zombie == call.world.zombies.end() || !WIFSIGNALED(zombie->second.status)) return;
  const int status = zombie->second.status;
  tracee::RemoteMemory memory = call.task.leader().tracee.memory();
  if (call.row().is(Trait::ReturnsPid)) {
    if (own[1] != 0) memory.store(own[1], status);
    return;
  }
  memory.store<int>(own[2] + offsetof(siginfo_t, si_code),
                    WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED);
  memory.store<int>(own[2] + offsetof(siginfo_t, si_status), WTERMSIG(status));
}

}  // namespace

void name_real_pids(AgreedCall& call) {
  const tasks::PidAliases& pids = call.world.pids;
  if (pids.empty()) return;
  Twin& leader = call.task.leader();
  Arguments arguments = own_arguments(leader);
  for (const size_t at : call.row().positions_of(broker::Kind::Pid))
    arguments.at(at) = int64_t{pids.to_real(static_cast<pid_t>(arguments.at(at)))};
  change_pids_in_structures(call, false, [&pids](pid_t pid) { return pids.to_real(pid); });
  if (call.does(Act::CreateTimer))
    arguments[0] = pids.to_real_clock(static_cast<clockid_t>(arguments[0]));
  tracee::set_arguments(leader.tracee.edit_registers(), arguments);
}

int64_t show_visible_pids(AgreedCall& call, int64_t result) {
  const tasks::PidAliases& pids = call.world.pids;
  const bool returns_pid = call.row().is(Trait::ReturnsPid);
  // F_GETOWN gives a group as a negative number.
  if (pids.empty() || (result < 0 && !(returns_pid && call.does(Act::FileControl)))) return result;
  change_pids_in_structures(call, true, [&pids](pid_t pid) { return pids.to_visible(pid); });
  if (returns_pid) result = pids.to_visible(static_cast<pid_t>(result));
  if (!call.does(Act::Reap)) return result;

  Twin& leader = call.task.leader();
  const Arguments own = own_arguments(leader);
  if (returns_pid) {
    show_status(call, VisiblePid(result), own);
  } else if (own[2] != 0) {
    show_status(call, leader.tracee.memory().load<VisiblePid>(own[2] + offsetof(siginfo_t, si_pid)),
                own);
  }
  return result;
}

}  // namespace tandem::lockstep

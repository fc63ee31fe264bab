// A call that changes something that each replica has for itself, such as its credentials.
#include <fmt/core.h>

#include "broker/results.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/platform/base/capabilities.h"

namespace tandem::lockstep {
namespace {

using broker::Kind;

std::optional<size_t> position_of(const broker::Row& row, Kind kind) {
  const broker::Bits positions = row.positions_of(kind);
  return positions.word == 0 ? std::nullopt : std::optional<size_t>(*positions);
}

// The arguments were equal, so a failure here is no sign of an attack. But a follower must not be
// left with privileges that the leader has given up.
void check_follower(AgreedCall& call, Twin& follower) {
  const int64_t result = follower.tracee.call_result();
  const broker::Row& row = call.row();
  if (row.call_class == broker::Class::Credentials || row.is(Trait::ThreadState) ||
      call.does(Act::ChangeRoot)) {
    space::require(follower, result, fmt::format("repeat {}", row.name));
  } else if (broker::is_error(result) && !follower.tracee.is_gone()) {
    call.world.reporter.warning("follower-call-failed",
                                fmt::format("{} failed in a follower only", row.name));
  }
}

// Tracing goes on when a tracee changes its user, but the kernel closes all else to the tracer.
void require_reach(AgreedCall& call) {
  Twin& leader = call.task.leader();
  char byte = 0;
  if ((leader.tracee.memory().read(call.process.space->hidden.mailbox(leader), &byte, 1) == 1 &&
       kill(raw(leader.process), 0) == 0) ||
      errno != EPERM) {
    return;
  }
  leader.tracee.call(SYS_exit_group, {kOwnError});  // ghumvee may be unable to kill it.
  throw Error(fmt::format("the program is out of reach after {}. {}", call.row().name,
                          advice_on_following_users()));
}

// Such a call goes the same way in all replicas, so none has to wait for the leader's result.
Co<Outcome> run_at_once(AgreedCall& call) {
  Task& task = call.task;
  for (Twin* twin : task.crew) twin->tracee.start_call(call.number, own_arguments(*twin));
  co_await task.calls_done();
  if (call.does(Act::SetSignalMask)) note_signal_mask(task);
  const int64_t result = task.witness().tracee.call_result();
  if (!broker::is_error(result)) {
    for (Twin* follower : task.followers()) check_follower(call, *follower);
  }
  co_return result;
}

}  // namespace

Co<Outcome> run_everywhere(AgreedCall& call) {
  if (call.row().is(Trait::ThreadState)) co_return co_await run_at_once(call);
  Task& task = call.task;
  const std::optional<size_t> pid_at = position_of(call.row(), Kind::Pid);
  const std::optional<size_t> fd_at = position_of(call.row(), Kind::Fd);
  const auto target = static_cast<tasks::VisiblePid>(pid_at ? call.arg(*pid_at) : 0);
  const bool names_process = raw(target) != 0;
  if (names_process && call.world.find(target) == nullptr) co_return co_await run_in_leader(call);

  tracee::Tracee& leader = task.leader().tracee;
  name_real_pids(call);
  leader.start_call(call.number, own_arguments(task.leader()));
  co_await task.calls_done();
  if (leader.has_fallen()) co_return broker::kRestartAlways;
  const int64_t result = show_visible_pids(call, leader.call_result());
  if (broker::is_error(result)) {
    carry_outputs(call, result);
    co_return result;
  }
  if (call.row().call_class == broker::Class::Credentials) require_reach(call);

  std::optional<space::Loan> loan;
  if (fd_at) {
    const UniqueFd file = copy_leader_fd(call.world, task, call.arg(*fd_at));
    if (!file) co_return result;
    loan.emplace(call.task.crew, call.process.space->hidden, file.get());
  }
  const Task* named = names_process ? call.world.find(target) : nullptr;
  for (size_t at = 1; at < task.crew.size(); ++at) {
    Twin& follower = *task.crew[at];
    Arguments arguments = own_arguments(follower);
    if (loan) arguments.at(*fd_at) = loan->fd_in(follower);
    if (named != nullptr) arguments.at(*pid_at) = raw(named->crew.at(at)->tracee.tid());
    // capset has worked, so its header names the caller, whom the kernel also knows as 0.
    if (call.row().has(Role::Capabilities))
      follower.tracee.memory().store(arguments[0] + call.row().args[0].pid_offset, pid_t{0});
    follower.tracee.start_call(call.number, arguments);
  }
  co_await task.calls_done();
  // The other process may have ended meanwhile.
  if (named == nullptr || named == &task) {
    for (Twin* follower : task.followers()) check_follower(call, *follower);
  }
  if (loan) loan->close_in(call.task.followers());
  // Followers have run it, but an earlier value such as a limit must be the leader's in all.
  carry_outputs(call, result);
  co_return result;
}

}  // namespace tandem::lockstep

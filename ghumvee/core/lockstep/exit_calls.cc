// The end of threads and processes, and the calls that prepare for it.
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/tasks/thread_words.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::lockstep {
namespace {

// The leader's real child is gone once its parent has waited for it.
bool has_been_waited_for(const World& world, tasks::VisiblePid pid) {
  return kill(raw(world.pids.real(pid)), 0) != 0 && errno == ESRCH;
}

}  // namespace

Co<Outcome> handle_exit(AgreedCall& call) {
  Task& task = call.task;
  Process& process = call.process;
  task.life.exit();
  if (call.does(Act::ExitProcess) || process.living_task() == nullptr)
    process.life.agree_to_exit(W_EXITCODE(static_cast<uint8_t>(call.arg(0)), 0));

  const bool memory_outlives_it = !process.life.is_exiting() || process.space.use_count() > 1;
  tasks::release_thread_words(task, task, memory_outlives_it);
  if (process.life.is_exiting()) {
    tasks::release_shared_words(task);
    call.world.tell(&tasks::Feature::before_end_of_program, task);
  }
  // The other threads of an exiting process must not get the turn, so its death releases that.
  if (process.life.is_exiting()) {
    for (Twin* twin : task.crew) twin->tracee.start_call(SYS_exit_group, {call.arg(0)});
    co_return std::nullopt;
  }
  // A main thread that ghumvee still needs stays stopped here until its process ends.
  if (task.tid() != process.pid || tracee::can_copy_from_any_thread()) {
    for (Twin* twin : task.crew) twin->tracee.start_call(call.number, {call.arg(0)});
  }
  process.domain->release_turn(task.id);
  call.world.tell(&tasks::Feature::on_thread_exit, task);
  co_return std::nullopt;
}

Co<Outcome> handle_thread_word(AgreedCall& call) {
  Task& task = call.task;
  for (Twin* twin : task.crew) twin->tracee.start_call(call.number, own_arguments(*twin));
  co_await task.calls_done();
  const int64_t result = task.witness().tracee.call_result();
  if (result >= 0)
    (call.does(Act::SetTidAddress) ? task.clear_tid : task.robust_list) = call.arg(0);
  co_return call.does(Act::SetTidAddress) ? raw(task.tid()) : result;
}

// A replica that really was not dumpable would be closed to an unprivileged ghumvee.
Co<Outcome> handle_dumpable(AgreedCall& call) {
  if (call.arg(0) == PR_GET_DUMPABLE) co_return call.process.is_dumpable ? 1 : 0;
  if (call.arg(1) > 1) co_return -EINVAL;
  call.process.is_dumpable = call.arg(1) == 1;
  co_return 0;
}

Co<> reap_in_followers(AgreedCall& call) {
  World& world = call.world;
  const tasks::VisiblePid parent = call.process.pid;
  co_await call.task.until([&world, parent] {
    return std::ranges::none_of(world.processes, [&](const auto& entry) {
      return entry.second.parent == parent && entry.second.life.has_leader_ended() &&
             has_been_waited_for(world, entry.first);
    });
  });
  std::erase_if(world.zombies, [&](const auto& entry) {
    if (entry.second.parent != parent || !has_been_waited_for(world, entry.first)) return false;
    for (Twin* follower : call.task.followers()) {
      const auto child =
          static_cast<uint64_t>(raw(entry.second.real_pids.at(follower->replica.index)));
      if (child != 0) follower->tracee.call(SYS_wait4, {child, 0, __WALL | WNOHANG});
    }
    const auto names_it = [&entry](const tasks::Feature* each) {
      return each->still_names(entry.first);
    };
    if (std::ranges::none_of(world.features, names_it)) world.pids.forget(entry.first);
    return true;
  });
}

}  // namespace tandem::lockstep

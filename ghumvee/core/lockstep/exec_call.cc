// execve and execveat.
#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/tasks/startup.h"

namespace tandem::lockstep {
namespace {

// Followers run the very file that the leader now runs, whatever its path means by now or to them.
// They get the leader's arguments and environment with the leader's stack.
Co<> exec_in_followers(AgreedCall& call) {
  Task& task = call.task;
  tracee::Tracee& leader = task.leader().tracee;
  const UniqueFd executable(open(leader.proc_path("exe").c_str(), O_PATH | O_CLOEXEC));
  if (!executable && leader.is_gone()) co_return;
  if (!executable) throw_errno("open the program that the leader has executed");

  const space::Loan loan(task.crew, task.process.space->hidden, executable.get());
  for (Twin* follower : task.followers()) {
    const uint64_t list = task.process.space->hidden.mailbox(*follower);
    const uint64_t empty = list + sizeof(uint64_t);
    follower->tracee.memory().store(list, std::array<uint64_t, 2>{empty, 0});
    Arguments arguments{loan.fd_in(*follower), empty, list, empty, AT_EMPTY_PATH};
    // With the kernel's layout a follower keeps the stack that its own exec builds. It must then
    // use the path, since only that makes the kernel add a script's interpreter to the arguments.
    const bool keeps_stack = task.process.space->layout.is_kernels;
    const Arguments own = own_arguments(*follower);
    if (keeps_stack && call.row().args[0].kind != broker::Kind::Fd) {
      arguments = {static_cast<uint64_t>(AT_FDCWD), own[0], own[1], own[2]};
    } else if (keeps_stack) {
      std::copy_n(&own[2], 2, &arguments[2]);
    }
    follower->tracee.start_call(SYS_execveat, arguments);
  }
  co_await task.calls_done();
  for (Twin* follower : task.followers()) {
    if (!follower->tracee.is_calling())
      space::require(*follower, follower->tracee.call_result(), "execute the program");
  }
}

void leave_old_program(World& world, Task& task) {
  Process& process = task.process;
  if (task.tid() != process.pid) world.pids.forget(std::exchange(task.visible_tid, process.pid));
  while (process.tasks.size() > 1) {
    world.remove(&process.tasks.front() == &task ? process.tasks.back() : process.tasks.front());
  }
  world.tell(&tasks::Feature::on_task_end, task);
  process.domain->remove_task(task.id);
  process.domain->release_turn(std::exchange(task.id, 0));
  process.domain->rouse_followers();
  process.domain.reset();
  process.space->hidden.free_slot(task.slot);
  process.space.reset();

  process.actions = std::make_shared<tasks::SignalActions>(process.actions->after_exec());
  process.is_dumpable = true;
  process.has_own_files = false;
  process.proc_snapshots.clear();
  task.clear_tid = task.robust_list = 0;
}

}  // namespace

Co<Outcome> handle_exec(AgreedCall& call, std::function<bool()> keeps_program) {
  Task& task = call.task;
  tracee::Tracee& leader = task.leader().tracee;
  call.process.life.begin_exec();
  const Arguments arguments = own_arguments(task.leader());
  call.world.tell(&tasks::Feature::before_end_of_program, task);
  leader.start_call(call.number, arguments);
  co_await task.calls_done();
  if (!leader.is_calling()) {
    call.process.life.end_exec();
    co_return leader.call_result();
  }
  if (keeps_program && !keeps_program()) co_return std::nullopt;

  co_await exec_in_followers(call);
  for (Twin* twin : task.crew) {
    if (twin->tracee.is_calling()) twin->tracee.continue_call();
  }
  co_await task.calls_done();
  for (Twin* twin : task.crew) twin->tracee.keep_registers_of_call();
  leave_old_program(call.world, task);
  call.process.is_replicated = std::ranges::none_of(
      call.world.features, [&task](tasks::Feature* each) { return each->takes_program(task); });
  if (!call.process.is_replicated || !tasks::start_program(call.world, task, false))
    task.life.exit();
  co_return std::nullopt;
}

}  // namespace tandem::lockstep

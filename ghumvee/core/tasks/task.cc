#include "ghumvee/core/tasks/task.h"

#include <algorithm>

namespace tandem::tasks {

const std::shared_ptr<Domain>& Task::stream() const { return lane ? lane : process.domain; }

uint64_t Task::state_address(const Twin& twin) const {
  return process.space->hidden.task_state(twin, slot);
}

broker::TaskState Task::state_in(const Twin& twin) const {
  return twin.tracee.memory().load<broker::TaskState>(state_address(twin));
}

Twin& Task::witness() const {
  const auto found =
      std::ranges::find_if(crew, [](const Twin* twin) { return !twin->tracee.is_known_gone(); });
  return found == crew.end() ? leader() : **found;
}

Crew Task::survivors() const {
  Crew alive = crew;
  std::erase_if(
      alive, [&](const Twin* twin) { return twin->tracee.is_known_gone() && twin != &witness(); });
  return alive;
}

Twin* Task::twin_of(const space::Replica& replica) const {
  const auto found =
      std::ranges::find_if(crew, [&](const Twin* twin) { return &twin->replica == &replica; });
  return found == crew.end() ? nullptr : *found;
}

bool Task::is_calling() const {
  return std::ranges::any_of(crew, [](const Twin* twin) {
    return twin->tracee.is_calling() && twin->tracee.call_event() == 0;
  });
}

void Task::poke() {
  if (!waiter || !condition()) return;
  std::exchange(waiter, nullptr).resume();
  coroutine.rethrow();
}

void Task::cancel() {
  waiter = nullptr;
  coroutine = {};
}

Task* Process::living_task() {
  const auto found = std::ranges::find(tasks, false, &Task::has_exited);
  return found == tasks.end() ? nullptr : &*found;
}

void Process::expect_signal(int signal, VisiblePid thread) {
  if (!keeper || signal <= 0 || signal > SIGRTMAX || signal == SIGKILL ||
      actions->disposition(signal) == Disposition::Ignore ||
      actions->disposition(signal) == Disposition::Stop) {
    return;
  }
  const auto takes_it = [&](const Task& task) {
    return (thread == VisiblePid{} || thread == task.tid()) && !task.has_exited() &&
           (task.signal_mask & tracee::set_of(signal)) == 0;
  };
  if (std::ranges::any_of(tasks, takes_it)) signals_on_their_way[signal] = thread;
}

}  // namespace tandem::tasks

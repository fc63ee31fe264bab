#include "ghumvee/core/tasks/task.h"

#include <algorithm>

namespace tandem::tasks {

const std::shared_ptr<Domain>& Task::stream() const {
  return own_stream ? own_stream : process.domain;
}

uint64_t Task::state_address(const Twin& twin) const {
  return process.space->hidden.task_state(twin, slot);
}

broker::TaskState Task::state_in(const Twin& twin) const {
  return twin.tracee.memory().load<broker::TaskState>(state_address(twin));
}

void Task::answer(Twin& twin, uint64_t value) const {
  twin.tracee.memory().store(state_address(twin) + offsetof(broker::TaskState, request_value),
                             value);
  twin.tracee.return_from_call(0);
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

void Process::kill_in(uint32_t replicas) const {
  for (const uint32_t replica : broker::Bits{replicas & ~dead_replicas}) {
    if (const pid_t real_pid = raw(real_pids.at(replica))) kill(real_pid, SIGKILL);
  }
}

Task* Process::living_task() {
  const auto found = std::ranges::find(tasks, false, &Task::has_exited);
  return found == tasks.end() ? nullptr : &*found;
}

}  // namespace tandem::tasks

#include "ghumvee/tasks/task.h"

#include <algorithm>

namespace tandem::tasks {

uint64_t Task::state_address(const Twin& twin) const {
  return process.space->hidden.task_state(twin, slot);
}

broker::TaskState Task::state_in(const Twin& twin) const {
  return twin.tracee.memory().load<broker::TaskState>(state_address(twin));
}

bool Task::is_calling() const {
  return std::ranges::any_of(crew, [](const Twin* twin) {
    return twin->tracee.is_calling() && twin->tracee.call_event() == 0;
  });
}

void Task::poke() {
  if (!waiter || !condition()) return;
  std::exchange(waiter, nullptr).resume();
  life.rethrow();
}

void Task::cancel() {
  waiter = nullptr;
  life = {};
}

}  // namespace tandem::tasks

// Last resorts for a program that runs on and on without a call.
#include "ghumvee/core/lockstep/signal_delivery.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/features/journal/journal.h"
#include "ghumvee/front/monitor/watchdog.h"

namespace tandem::monitor {

using tasks::Task;
using tasks::Twin;

bool pause_in_program(tasks::World& world, Task& task, Twin& twin) {
  if (task.arrival_of(twin) != tasks::Arrival::None || twin.tracee.is_calling() ||
      task.state_in(twin).busy != 0) {
    return false;
  }
  twin.tracee.interrupt();
  const std::optional<tracee::Stop> stop = twin.tracee.wait();
  if (!stop) return false;
  const bool is_in_program = stop->is_pause() && !stop->is_group_stop() &&
                             task.state_in(twin).busy == 0 &&
                             !tasks::ipmon_offset(twin, twin.tracee.registers().rip);
  if (!is_in_program) world.reaper.put_back(*stop);
  return is_in_program;
}

void preempt_for_signal(tasks::World& world, Task& task) {
  tasks::Crew paused;
  for (Twin* twin : task.crew) {
    if (!pause_in_program(world, task, *twin)) break;
    paused.push_back(twin);
  }
  const tasks::Domain& domain = *task.stream();
  if (paused.size() == task.crew.size() && domain.followers_have_reached(domain.head())) {
    journal::Journal::of(world).note(task, recording::PreemptionNote{});
    return lockstep::deliver_pending(world, task);
  }
  for (Twin* twin : paused) twin->tracee.resume();
}

}  // namespace tandem::monitor

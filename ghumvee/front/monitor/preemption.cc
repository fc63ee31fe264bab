// Last resorts for a program that runs on and on without a call.
#include <algorithm>
#include <set>

#include "broker/heap_layout.h"
#include "ghumvee/core/lockstep/signal_delivery.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/features/journal/journal.h"
#include "ghumvee/front/monitor/watchdog.h"

namespace tandem::monitor {
namespace {

using namespace std::chrono_literals;
using tasks::Task;
using tasks::Twin;

constexpr auto kPatienceForAnyCall = 1s;
constexpr auto kPatienceInClosedLoop = 50ms;
// A replica that has run this long since its latest call is taken to have reached the loop.
constexpr auto kWayIntoLoop = 1ms;
constexpr size_t kMostStretches = 64;

// A stretch of the program without a call, known by the instruction and stack pointers of the call
// before it.
using Stretch = std::pair<uint64_t, uint64_t>;
constexpr Stretch kAfterHandler{};

struct SignalWait {
  std::set<Stretch> endless;                        // A signal has waited in vain in these.
  std::vector<std::chrono::nanoseconds> cpu_times;  // Of the twins, when all had made that call.
};

Stretch stretch_of(const Task& task) {
  const broker::TaskState state = task.state_in(task.leader());
  if (broker::find_row(state.number, {}).act == broker::Act::ReturnFromSignal) return kAfterHandler;
  return {state.frame.rip, state.frame.rsp};
}

bool have_all_run(const Task& task, SignalWait& wait) {
  const auto cpu_time_of = [](const Twin* twin) { return tracee::cpu_time_of(twin->process); };
  if (wait.cpu_times.empty())
    std::ranges::transform(task.crew, std::back_inserter(wait.cpu_times), cpu_time_of);
  return std::ranges::equal(task.crew, wait.cpu_times, [&](const Twin* twin, auto before) {
    return cpu_time_of(twin) - before >= kWayIntoLoop;
  });
}

// Neither IP-MON nor a follower's allocator can be entered again before it has been left.
bool is_in_tandems_code(Twin& twin) {
  const tracee::Registers& registers = twin.tracee.registers();
  return tasks::ipmon_offset(twin, registers.rip) ||
         broker::heap::is_in_allocator(twin.replica.window, registers.rip) ||
         broker::heap::is_in_allocator(twin.replica.window, registers.rsp);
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

}  // namespace

bool pause_in_program(tasks::World& world, Task& task, Twin& twin) {
  if (task.arrival_of(twin) != tasks::Arrival::None || twin.tracee.is_calling() ||
      task.state_in(twin).busy != 0) {
    return false;
  }
  const std::optional<tracee::Stop> stop = twin.tracee.pause();
  if (!stop) return false;
  const bool is_in_program = stop->is_pause() && !stop->is_group_stop() &&
                             task.state_in(twin).busy == 0 && !is_in_tandems_code(twin);
  if (!is_in_program) world.reaper.put_back(*stop);
  return is_in_program;
}

void keep_signal_waiting(tasks::World& world, Task& task, std::chrono::milliseconds elapsed) {
  if (task.process.actions->disposition(task.held_signal->si_signo) ==
      tasks::Disposition::Terminate)
    return preempt_for_signal(world, task);
  if (!task.stream()->followers_have_reached(task.stream()->head())) return;
  auto& wait = task.attached.of<SignalWait>();
  const auto before = std::exchange(task.signal_held_for, task.signal_held_for + elapsed);
  if (before == 0ms) wait.cpu_times.clear();
  const Stretch stretch = stretch_of(task);
  if (!wait.endless.contains(stretch)) {
    const bool is_time_to_look =
        before <= kPatienceInClosedLoop && task.signal_held_for > kPatienceInClosedLoop;
    if (task.signal_held_for <= kPatienceForAnyCall &&
        !(is_time_to_look && is_in_closed_loop(world, task)))
      return;
    if (wait.endless.size() >= kMostStretches) wait.endless.clear();
    wait.endless.insert({stretch, kAfterHandler});
  }
  if (have_all_run(task, wait) || task.signal_held_for > kPatienceForAnyCall)
    preempt_for_signal(world, task);
}

}  // namespace tandem::monitor

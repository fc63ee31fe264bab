// A task that spins until another acts, with no call and no `pause`, would keep the turn for ever.

#include <algorithm>
#include <set>

#include "ghumvee/core/lockstep/signal_delivery.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/features/journal/journal.h"
#include "ghumvee/front/monitor/watchdog.h"
#include "ghumvee/platform/image/instruction.h"

namespace tandem::monitor {
namespace {

using tasks::Task;
using tasks::Twin;

constexpr int kLongestLoop = 1000;  // Instructions.

using Place = std::array<uint64_t, 17>;

Place place_of(Twin& twin) {
  const tracee::Registers& r = twin.tracee.registers();
  Place place{r.rip, r.rsp, r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp,
              r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
  for (uint64_t& word : place) word = twin.portable(word);
  return place;
}

class Stepper {
 public:
  Stepper(tasks::World& world, Task& task) : world_(world), task_(task) {}

  bool pause_all() {
    for (Twin* twin : task_.crew) {
      if (!pause_in_program(world_, task_, *twin)) return false;
      paused_.push_back(twin);
    }
    return true;
  }

  // Once to get there, once to learn which memory the loop uses, and once to see that it stays.
  bool spins_at(Twin& twin, const Place& place) {
    std::set<uint64_t> used;
    const auto words = [&] {
      std::vector<uint64_t> values;
      values.reserve(used.size());
      for (const uint64_t at : used) values.push_back(twin.tracee.memory().load<uint64_t>(at));
      return values;
    };
    if (!comes_round_to(twin, place) || !comes_round_to(twin, place, &used)) return false;
    const std::vector<uint64_t> before = words();
    return comes_round_to(twin, place) && words() == before;
  }

  void resume_all() {
    for (Twin* twin : paused_) twin->tracee.resume();
  }

 private:
  bool comes_round_to(Twin& twin, const Place& place, std::set<uint64_t>* used = nullptr) {
    for (int left = kLongestLoop; left > 0; --left) {
      if ((used != nullptr && !note_operands(twin, *used)) || !step(twin)) return false;
      if (place_of(twin) == place) return true;
    }
    return false;
  }

  static bool note_operands(Twin& twin, std::set<uint64_t>& used) {
    const tracee::Registers& registers = twin.tracee.registers();
    image::Bytes code(image::kMaxInstructionBytes);
    twin.tracee.memory().read(registers.rip, code.data(), code.size());
    const auto addresses = image::memory_operands(code, registers);
    if (addresses) used.insert(addresses->begin(), addresses->end());
    return addresses.has_value();
  }

  // If anything but the step stops the twin, that is handled as usual.
  bool step(Twin& twin) {
    twin.tracee.step(0);
    const std::optional<tracee::Stop> stop = twin.tracee.wait_past_pauses();
    if (!stop || !stop->is_signal() || stop->signal() != SIGTRAP ||
        twin.tracee.signal_info().si_code != TRAP_TRACE) {
      if (stop) world_.reaper.put_back(*stop);
      std::erase(paused_, &twin);
      return false;
    }
    lockstep::undo_forced_signal(task_, twin, SIGTRAP);
    return !tasks::ipmon_offset(twin, twin.tracee.registers().rip);
  }

  tasks::World& world_;
  Task& task_;
  tasks::Crew paused_;
};

}  // namespace

void interrupt_spinning(tasks::World& world, Task& task) {
  const tasks::Domain& domain = *task.process.domain;
  if (!task.before_yield.empty() || !domain.followers_have_reached(domain.head())) return;
  Stepper stepper(world, task);
  if (stepper.pause_all()) {
    const Place place = place_of(task.leader());
    if (std::ranges::all_of(task.crew,
                            [&](Twin* twin) { return stepper.spins_at(*twin, place); })) {
      journal::Journal::of(world).abandon("a thread that spins without `pause` was made to yield");
      tasks::start_yield(task);
    }
  }
  stepper.resume_all();
}

}  // namespace tandem::monitor

#include "ghumvee/front/monitor/stepper.h"

#include <algorithm>

#include "ghumvee/core/lockstep/signal_delivery.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/front/monitor/watchdog.h"
#include "ghumvee/platform/image/encoding.h"

namespace tandem::monitor {
namespace {

using tasks::Twin;

// The trap flag would stay with the program after a step over an instruction that saves or loads
// it.
bool prepare_step(Twin& twin, Footprint* footprint) {
  const tracee::Registers& registers = twin.tracee.registers();
  image::Bytes code(image::kMaxInstructionBytes);
  twin.tracee.memory().read(registers.rip, code.data(), code.size());
  if (image::Encoding(code).moves_flags()) return false;
  if (footprint == nullptr) return true;
  const auto addresses = image::memory_operands(code, registers);
  if (!addresses) return false;
  footprint->instructions.push_back(twin.portable(registers.rip));
  for (const uint64_t address : *addresses)
    footprint->memory.insert(twin.portable_pointer(address));
  return true;
}

}  // namespace

bool Stepper::pause_all() {
  for (Twin* twin : task_.crew) {
    if (!pause_in_program(world_, task_, *twin)) return false;
    paused_.push_back(twin);
  }
  return true;
}

void Stepper::resume_all() {
  for (Twin* twin : paused_) twin->tracee.resume();
}

bool Stepper::run_until(Twin& twin, const std::function<bool()>& has_arrived,
                        Footprint* footprint) {
  for (int left = kLongestLoop; left > 0 && holds_all(); --left) {
    if (!prepare_step(twin, footprint) || !step(twin)) break;
    if (has_arrived()) return true;
  }
  return false;
}

bool Stepper::run_to(Twin& twin, uint64_t instruction, Footprint* footprint) {
  return run_until(
      twin, [&] { return twin.portable(twin.tracee.registers().rip) == instruction; }, footprint);
}

// If anything but the step stops the twin, that is handled as usual.
bool Stepper::step(Twin& twin) {
  twin.tracee.step(0);
  const std::optional<tracee::Stop> stop = twin.tracee.wait_past_pauses();
  if (!stop || !stop->is_signal() || stop->signal() != SIGTRAP ||
      twin.tracee.signal_info().si_code != TRAP_TRACE) {
    if (stop) world_.reaper.put_back(*stop);
    std::erase(paused_, &twin);
    return false;
  }
  lockstep::undo_forced_signal(task_, twin, SIGTRAP);
  if (!tasks::ipmon_offset(twin, twin.tracee.registers().rip)) return true;
  twin.tracee.resume();
  std::erase(paused_, &twin);
  return false;
}

}  // namespace tandem::monitor

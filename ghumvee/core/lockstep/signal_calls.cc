// sigaction and sigreturn.
#include <cstddef>

#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/lockstep/signal_delivery.h"

namespace tandem::lockstep {
namespace {

// Every key but the default one denies access, as after exec.
constexpr uint32_t kKeysClosed = 0x55555554;

}  // namespace

// A twin may turn out to have been killed only now, and then gives an empty mask.
void note_signal_mask(Task& task) {
  for (Twin* twin : task.crew) {
    const tracee::SignalSet mask = twin->tracee.signal_mask();
    if (twin->tracee.is_known_gone()) continue;
    task.signal_mask = mask;
    return;
  }
}

// Nothing is awaited, so no signal is judged by the table while the kernel has another action.
Co<Outcome> handle_sigaction(AgreedCall& call) {
  if (call.process.life.is_being_killed()) co_return std::nullopt;
  for (Twin* twin : call.task.crew) twin->tracee.start_call(call.number, own_arguments(*twin));
  for (Twin* twin : call.task.crew) twin->tracee.finish_call();
  const int64_t result = call.task.witness().tracee.call_result();
  // EFAULT for the old action comes after the new one is in force.
  const std::optional<tasks::SignalAction> action = call.input<tasks::SignalAction>(1);
  if (action && (result == 0 || result == -EFAULT))
    (*call.process.actions)[static_cast<int>(call.arg(0))] = *action;
  co_return result;
}

// The kernel goes straight back to the program, so ghumvee finishes the call for IP-MON.
Co<Outcome> handle_sigreturn(AgreedCall& call) {
  Task& task = call.task;
  for (Twin* twin : task.crew) twin->tracee.start_call(call.number, {});
  co_await task.calls_done();
  for (Twin* twin : tasks::Crew(task.crew)) {
    if (twin->tracee.is_known_gone()) continue;
    twin->tracee.keep_registers_of_call();
    twin->tracee.memory().store(task.state_address(*twin) + offsetof(broker::TaskState, busy),
                                uint32_t{0});
    if (call.process.space->hidden.has_key() &&
        call.world.options.has(config::Guard::SignalFrame) &&
        twin->tracee.key_rights().value_or(kKeysClosed) != kKeysClosed) {
      violation(call.world, task, *twin,
                "returned from a signal frame that opens the protection key");
    }
  }
  note_signal_mask(task);
  task.stream()->append_for_all({.task = task.id,
                                 .row = static_cast<uint16_t>(index_of(call.row())),
                                 .type = broker::RecordType::Result});
  deliver_pending(call.world, task);
  co_return std::nullopt;
}

}  // namespace tandem::lockstep

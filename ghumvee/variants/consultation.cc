#include "ghumvee/variants/consultation.h"

#include "broker/results.h"
#include "ghumvee/lockstep/call.h"
#include "ghumvee/variants/own_calls.h"
#include "ghumvee/variants/reconciler.h"

namespace tandem::variants {

using broker::Question;
using broker::Ruling;

Asker::Asker(World& run, Task& caller, Twin& asking)
    : world(run),
      task(caller),
      twin(asking),
      state(caller.state_in(asking)),
      staged(lockstep::own_arguments(asking)),
      call(asking, static_cast<uint32_t>(asking.tracee.registers().orig_rax), staged) {}

std::optional<std::string> Asker::text(size_t position) const {
  const broker::Input* input = call->input_of(position);
  if (input == nullptr || input->faulted || input->size == 0 ||
      input->data[input->size - 1] != std::byte{0}) {
    return std::nullopt;
  }
  return reinterpret_cast<const char*>(input->data);
}

int64_t Asker::deliver(int64_t result) {
  broker::settle_outputs(*call, result);
  tracee::RemoteMemory memory = twin.tracee.memory();
  return broker::deliver_outputs(*call, memory) ? result : -EFAULT;
}

bool answer_question(World& world, Task& task, Twin& twin) {
  if (!task.process.space->consults) return false;
  const uint64_t address = task.state_address(twin) + offsetof(broker::TaskState, consultation);
  auto consultation = twin.tracee.memory().load<broker::Consultation>(address);
  if (consultation.question == Question::None) return false;

  Asker asker(world, task, twin);
  std::optional<int64_t> result;
  if (consultation.question == Question::IsOwn) {
    result = run_if_own(asker);
    consultation.ruling = Ruling::AsUsual;
  } else {
    result = reconcile(asker, consultation);
  }
  if (result) consultation.ruling = Ruling::Done;
  twin.tracee.memory().store(address, consultation);
  twin.tracee.return_from_call(result.value_or(0));
  return true;
}

}  // namespace tandem::variants

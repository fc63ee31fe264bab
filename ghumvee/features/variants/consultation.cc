#include "ghumvee/features/variants/consultation.h"

#include "broker/results.h"
#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/features/variants/own_calls.h"
#include "ghumvee/features/variants/reconciler.h"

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

bool Consultations::on_question(Task& task, Twin& twin) {
  if (!task.process.space->consults) return false;
  const uint64_t address = task.state_address(twin) + offsetof(broker::TaskState, consultation);
  auto consultation = twin.tracee.memory().load<broker::Consultation>(address);
  if (consultation.question == Question::None) return false;

  Asker asker(world_, task, twin);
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

std::optional<rules::Call> Consultations::take_approved_call(Task& task, const Twin& follower) {
  auto& state = task.attached.of<Reconciliations>().at(follower.replica.index);
  return state ? std::exchange(state->approved, std::nullopt) : std::nullopt;
}

void Consultations::on_new_process(Task& parent, Task& child, uint64_t /*clone_flags*/) {
  child.process.attached.of<PrivateFilesOfAll>() = parent.process.attached.of<PrivateFilesOfAll>();
}

void Consultations::after_exec(tasks::Process& process) {
  for (PrivateFiles& files : process.attached.of<PrivateFilesOfAll>())
    std::erase_if(files, [](const auto& entry) { return entry.second.closes_on_exec; });
}

}  // namespace tandem::variants

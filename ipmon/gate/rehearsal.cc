#include "ipmon/gate/rehearsal.h"

#include "ipmon/base/entry.h"

namespace tandem::ipmon {

broker::Fault due_fault(const Context& context) {
  broker::Injection& injection = context.process.injection;
  const bool is_counted = injection.count != 0 && injection.replica == context.process.replica &&
                          injection.number == context.task.number;
  if (!is_counted || --injection.count != 0) return broker::Fault::None;
  const bool has_nothing_to_flip =
      arg_count(broker::find_row(injection.number, context.task.frame.arguments())) == 0;
  return injection.fault == broker::Fault::Flip && has_nothing_to_flip ? broker::Fault::ExtraCall
                                                                       : injection.fault;
}

void flip_first_byte(broker::Capture& call) {
  for (const broker::Input& input : call.inputs) {
    if (input.size == 0 || input.part != broker::Part::Bytes) continue;
    *const_cast<std::byte*>(input.data) ^= std::byte{1};
    return;
  }
  // The call has no input to change, so its first argument is changed.
  call.staged[0] = call.compared[0] ^= 1U;
}

void derail(const Context& context, broker::Fault fault) {
  context.task.frame.rip =
      fault == broker::Fault::Hang ? reinterpret_cast<uint64_t>(&ipmon_spin) : 0;
}

}  // namespace tandem::ipmon

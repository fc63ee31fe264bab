#include "ipmon/gate/lock_call.h"

#include "broker/lock_word.h"
#include "ipmon/base/local_memory.h"

namespace tandem::ipmon {
namespace {

// The change is atomic, because parallel threads and independent processes take no turns.
broker::LockChange change_word(const Context& context, Act act, uint64_t address) {
  LocalMemory memory(context.process.window);
  if (const int64_t error = broker::check_lock_word(address, memory)) return {0, error};
  auto& word = *reinterpret_cast<std::atomic<uint32_t>*>(address);
  for (uint32_t before = word.load();;) {
    const broker::LockChange change = broker::change_of_lock(act, before, context.task.tid);
    if (!word.compare_exchange_strong(before, change.word)) continue;
    if (context.process.leads && (before & ~change.word & FUTEX_WAITERS) != 0)
      context.wake(word, INT32_MAX);
    return change;
  }
}

}  // namespace

[[gnu::noinline]] void handle_lock_call(const Context& context, const Row& row,
                                        CallPath make_call) {
  broker::TaskState& task = context.task;
  const Arguments asked = task.frame.arguments();
  for (;;) {
    const broker::LockChange change = change_word(context, row.act, asked[0]);
    task.frame.rax = change.result.value_or(row.number);
    if (change.result) return;

    task.frame.set_arguments(broker::wait_for_lock(asked, change.word));
    make_call(context, broker::find_row(row.number, task.frame.arguments()));
    task.frame.set_arguments(asked);

    const bool has_signal = task.request == broker::Request::Signal;
    uint64_t& result = has_signal ? task.request_value : task.frame.rax;
    result = broker::result_after_wait(static_cast<int64_t>(result));
    if (has_signal || static_cast<int64_t>(result) != broker::kRestartAlways) return;
  }
}

}  // namespace tandem::ipmon

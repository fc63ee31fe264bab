#include "ipmon/execute.h"

#include <ctime>

namespace tandem::ipmon {
namespace {

// For any other clock the vDSO would make a system call of its own, without the token.
bool vdso_reads(uint64_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_TAI ||
         (clock >= CLOCK_MONOTONIC_RAW && clock <= CLOCK_BOOTTIME);
}

// The vDSO would crash on a bad pointer, where the kernel gives EFAULT.
bool has_whole_outputs(const broker::Capture& call) {
  for (const broker::Output& output : call.outputs) {
    if (output.capacity < output.unit) return false;
  }
  return true;
}

uint64_t vdso_function(const Context& context, const broker::Capture& call) {
  switch (call.row->number) {
    case SYS_clock_gettime:
      return vdso_reads(call.staged[0]) && call.staged[1] != 0 ? context.process.clock_gettime : 0;
    case SYS_gettimeofday: return context.process.gettimeofday;
    case SYS_time: return context.process.time;
    default: return 0;
  }
}

}  // namespace

int64_t execute_in_process(const Context& context, const broker::Capture& call) {
  const uint32_t number = call.row->number;
  if (number == broker::kReadTimestamp) return static_cast<int64_t>(ticks() & INT64_MAX);
  if (number == broker::kSpinYield && context.task.is_parallel)
    return context.own_call(SYS_sched_yield, {});
  if (number == broker::kSpinYield || number == broker::kOrder) return 0;
  if (number == broker::kReplicate) return static_cast<int64_t>(call.compared[1]);
  if (number == SYS_getpid) return context.task.pid;
  if (number == SYS_gettid) return context.task.tid;
  if (const uint64_t function = vdso_function(context, call);
      function != 0 && has_whole_outputs(call)) {
    const int64_t result =
        reinterpret_cast<int64_t (*)(uint64_t, uint64_t)>(function)(call.staged[0], call.staged[1]);
    return number == SYS_time ? result : static_cast<int32_t>(result);
  }
  return context.fast_call(*call.row, call.staged);
}

}  // namespace tandem::ipmon

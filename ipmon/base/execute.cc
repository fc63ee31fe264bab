#include "ipmon/base/context.h"

namespace tandem::ipmon {
namespace {

// The vDSO would crash on a bad pointer, where the kernel gives EFAULT.
bool has_whole_outputs(const broker::Capture& call) {
  for (const broker::Output& output : call.outputs) {
    if (output.capacity < output.unit) return false;
  }
  return true;
}

uint64_t vdso_function(const Context& context, const broker::Capture& call) {
  switch (call.row->act) {
    case Act::ReadClock:
      return vdso_reads(call.staged[0]) && call.staged[1] != 0 ? context.process.clock_gettime : 0;
    case Act::ReadTimeOfDay: return context.process.gettimeofday;
    case Act::ReadSeconds: return context.process.time;
    default: return 0;
  }
}

}  // namespace

int64_t execute_in_process(const Context& context, const broker::Capture& call) {
  switch (call.row->act) {
    case Act::ReadTimestamp: return static_cast<int64_t>(ticks() & INT64_MAX);
    case Act::Spin: return context.task.is_parallel ? context.own_call(SYS_sched_yield, {}) : 0;
    case Act::Order: return 0;
    case Act::Replicate: return static_cast<int64_t>(call.compared[1]);
    case Act::GetPid: return context.task.pid;
    case Act::GetTid: return context.task.tid;
    default: break;
  }
  if (const uint64_t function = vdso_function(context, call);
      function != 0 && has_whole_outputs(call)) {
    const int64_t result =
        reinterpret_cast<int64_t (*)(uint64_t, uint64_t)>(function)(call.staged[0], call.staged[1]);
    return call.row->act == Act::ReadSeconds ? result : static_cast<int32_t>(result);
  }
  return context.fast_call(*call.row, call.staged);
}

}  // namespace tandem::ipmon

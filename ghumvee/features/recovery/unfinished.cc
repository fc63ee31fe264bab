// What the former leader had done that its stream does not tell.
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "broker/questions.h"
#include "broker/results.h"
#include "ghumvee/features/recovery/belongings.h"
#include "ghumvee/features/recovery/succession.h"

namespace tandem::recovery {
namespace {

using broker::Class;
using broker::kRestartAlways;
using broker::Span;
using broker::TaskState;
using tasks::Process;
using tasks::Task;
using tasks::Twin;
using tracee::RemoteMemory;

RemoteMemory former_memory(Process& process) {
  return belongings_of(process).keeper->tracee.memory();
}

uint64_t result_address(const Task& task, const Twin& twin) {
  return task.state_address(twin) + offsetof(TaskState, result);
}

// A call that the kill has interrupted has had no effect.
int64_t last_result(const Task& task) {
  const auto result =
      former_memory(task.process).load<int64_t>(result_address(task, task.leader()));
  return broker::is_restart(result) || result == -EINTR ? kRestartAlways : result;
}

Span scratch_of(const Task& task, const Twin& twin) {
  return task.process.space->hidden.scratch(twin, task.slot);
}

bool has_lasting_effect(const broker::Row& row, int64_t result) {
  if (broker::is_error(result)) return result == -EINPROGRESS;
  if (only_looks(row)) return false;
  switch (row.call_class) {
    case Class::Wait:
    case Class::Advice:
    case Class::Sync:
    case Class::Query: return false;
    case Class::Poll:  // An edge is told only once.
      return row.args[1].kind == broker::Kind::EpollEvents && result > 0;
    case Class::Read:
      return result > 0 && (!row.has(broker::Role::Offset) || row.is(broker::Trait::MovesOffset));
    default: return true;
  }
}

class Voiding {
 public:
  void add(const tasks::StreamRecord& record) {
    const broker::RecordHeader& header = record.header;
    if (std::exchange(sequence_, header.sequence) == header.sequence)
      return;  // A further fragment.
    if (header.row >= broker::rows().size()) calls_.is_harmless = false;
    if (header.row >= broker::rows().size() || header.route >= broker::Route::Lockstep) return;
    if (header.type == broker::RecordType::Enter) {
      Entered& call = entered_[header.task] = {header};
      std::memcpy(&call.first_argument, record.payload.data(),
                  std::min(sizeof call.first_argument, record.payload.size()));
    } else if (header.type == broker::RecordType::Result) {
      judge(header, header.value);
      entered_.erase(header.task);
      answered_.insert(header.task);
    }
  }

  // A task that has only begun a voided call, or has ended one, starts that call again.
  void take_back(Task& task) {
    const auto call = entered_.find(task.id);
    if (call != entered_.end()) judge(call->second.header, last_result(task));
    if (call != entered_.end() || answered_.contains(task.id))
      former_memory(task.process).store(result_address(task, task.leader()), kRestartAlways);
  }

  VoidedCalls take() { return std::move(calls_); }

 private:
  struct Entered {
    broker::RecordHeader header;
    uint64_t first_argument = 0;
  };

  void judge(const broker::RecordHeader& header, int64_t result) {
    constexpr size_t kMostNamed = 32;
    const broker::Row& row = broker::rows()[header.row];
    const auto call = entered_.find(header.task);
    const bool was_held = call != entered_.end() && header.route != broker::Route::Relaxed;
    if (was_held || !has_lasting_effect(row, result)) return;
    if (calls_.with_effects.size() < kMostNamed) calls_.with_effects.emplace_back(row.name);
    const bool is_complaint = row.call_class == Class::Write && call != entered_.end() &&
                              call->second.first_argument == STDERR_FILENO;
    calls_.is_harmless = calls_.is_harmless && is_complaint;
  }

  std::optional<uint32_t> sequence_;
  std::map<tasks::TaskId, Entered> entered_;
  std::set<tasks::TaskId> answered_;
  VoidedCalls calls_;
};

}  // namespace

// Both replicas have staged the call alike, so its outputs lie at the same offsets.
void rescue_call(Task& task, Twin& heir) {
  const uint64_t outputs_address = task.state_in(heir).request_value;
  if (outputs_address == 0) return;
  RemoteMemory memory = heir.tracee.memory();
  // The leader may only have looked for events, and a wait without a timeout must not give none.
  const bool waits_for_events =
      broker::find_row(task.state_in(heir).number, {}).call_class == Class::Poll;
  const int64_t result =
      waits_for_events && last_result(task) == 0 ? kRestartAlways : last_result(task);
  memory.store(result_address(task, heir), result);
  if (result == kRestartAlways) return;

  const auto outputs = memory.load<decltype(broker::Capture::outputs)>(outputs_address);
  const Span own = scratch_of(task, heir);
  const Span former = scratch_of(task, task.leader());
  for (size_t at = 0; at < std::min(outputs.size(), broker::kMaxOutputs); ++at) {
    const auto address = reinterpret_cast<uint64_t>(outputs[at].data);
    if (!own.contains(address)) continue;
    std::vector<std::byte> bytes(std::min(outputs[at].capacity, own.end() - address));
    former_memory(task.process)
        .read(address - own.start + former.start, bytes.data(), bytes.size());
    memory.write(address, bytes.data(), bytes.size());
  }
}

VoidedCalls void_stream(tasks::World& world, tasks::Domain& domain, uint64_t position) {
  if (domain.head() - position > world.options.policy.lead.buffer_bytes) return {{}, false};
  Voiding voiding;
  for (uint64_t at = position; at < domain.head();) {
    const tasks::StreamRecord record = domain.record_at(at);
    voiding.add(record);
    at += broker::record_bytes(record.payload.size());
  }
  for (auto& [pid, process] : world.processes) {
    if (process.domain.get() != &domain || !belongings_of(process).keeper) continue;
    for (Task& task : process.tasks) voiding.take_back(task);
  }
  return voiding.take();
}

}  // namespace tandem::recovery

#include "ipmon/parallel/spurious.h"

#include <bit>

#include "broker/questions.h"
#include "broker/results.h"
#include "ipmon/base/local_memory.h"
#include "ipmon/parallel/clocks.h"
#include "ipmon/parallel/exclusive_run.h"
#include "ipmon/parallel/spare_results.h"
#include "ipmon/stream/stream_reader.h"

namespace tandem::ipmon {
namespace {

using broker::Class;
using broker::RecordHeader;
using broker::RecordType;
using broker::SpareResult;

constexpr uint32_t kMaxStepsInARow = 256;
// A task that polls a flag may see it set early, and pass over all that the leader did meanwhile.
constexpr uint32_t kMaxPollingRecords = 65536;
constexpr uint32_t kMaxPollingMs = 1000;
constexpr int kPatienceInDozes = 100;  // For records that the leader may be about to append.

// Nobody wakes a follower's futex, and its sleeps take no time. The program tests the word again.
int64_t wait_alone(const Context& context, const broker::Capture& call) {
  if (call.row->act != Act::AwaitWord) return 0;
  LocalMemory memory(context.process.window);
  context.domain.follower[context.process.replica].rest.store(broker::Rest::Queued);
  for (int dozes = 0; dozes < kPatienceInDozes; ++dozes, context.doze()) {
    uint32_t word = 0;
    if (memory.read(context.task.frame.rdi, &word, sizeof word) != sizeof word) break;
    if (word != static_cast<uint32_t>(call.compared[2])) break;
  }
  context.domain.follower[context.process.replica].rest.store(broker::Rest::Working);
  return -EAGAIN;
}

}  // namespace

// A harmless call changes nothing, and the policy lets it run unchecked anyway.
bool Spurious::is_harmless(const Row& row) const {
  const bool only_waits = row.call_class == Class::Wait && row.act != Act::AwaitSignal;
  return (only_asks(row) || only_waits) && row.runs == broker::Runs::Leader &&
         row.act != Act::Replicate &&
         context_.process.routes[broker::index_of(row)].route(0) == broker::Route::Relaxed;
}

bool Spurious::can_skip(const RecordHeader& header) const {
  if (header.flags != 0 || header.size > sizeof(SpareResult::outputs)) return false;
  if (header.type == RecordType::Order) return true;
  return (header.type == RecordType::Enter || header.type == RecordType::Result) &&
         header.route == broker::Route::Relaxed && header.row < broker::rows().size() &&
         is_harmless(broker::rows()[header.row]);
}

template <typename Matches>
std::optional<uint64_t> Spurious::look_ahead(Matches matches) const {
  uint64_t position = state_.cursor.load();
  int dozes = 0;
  uint32_t tickets = 0;
  for (uint32_t records = 0; records < kMaxPollingRecords && tickets < kMaxStepsInARow; ++records) {
    for (; position >= context_.domain.head.load(); context_.doze()) {
      if (++dozes > kPatienceInDozes) return std::nullopt;
    }
    const RecordHeader header = *context_.ring.header_at(position);
    if (matches(header)) return position;
    if (!can_skip(header)) break;
    if (header.type == RecordType::Order && !broker::clocks::is_kept(header.row)) ++tickets;
    position += broker::record_bytes(header.size);
  }
  return std::nullopt;
}

template <typename Matches>
bool Spurious::skip_to(Matches matches) {
  if (!matches(StreamReader(context_).upcoming())) [[unlikely]] {
    const std::optional<uint64_t> position = look_ahead(matches);
    if (!position) return false;
    while (state_.cursor.load() < *position) skip_step();
  }
  context_.task.agent.spurious_in_a_row = 0;
  return true;
}

bool Spurious::find_ticket(uint32_t tag) {
  const bool is_found = skip_to([tag](const RecordHeader& header) {
    return header.type == RecordType::Order &&
           std::bit_cast<broker::Ticket>(header.value).tag == tag;
  });
  if (is_found) return true;
  count_step();
  let_others_catch_up();
  return false;
}

std::optional<Outcome> Spurious::answer(broker::Capture& call) {
  const auto site =
      static_cast<int64_t>(context_.process.window.to_portable(context_.task.frame.rip));
  const auto is_this_call = [&](const RecordHeader& header) {
    return header.type == RecordType::Enter && header.row == broker::index_of(*call.row) &&
           header.value == site;
  };
  if (!is_harmless(*call.row)) {
    // A call that the leader is blocked in stays at the cursor, where the watchdog sees it.
    StreamReader reader(context_);
    const uint32_t since_ms = reader.upcoming().time_ms;
    for (uint32_t steps = 0; can_skip(reader.upcoming()); ++steps, skip_step()) {
      if (steps > kMaxStepsInARow && reader.upcoming().time_ms - since_ms > kMaxPollingMs) break;
      while (!has_result(state_.cursor.load())) context_.doze();
    }
    context_.task.agent.spurious_in_a_row = 0;
    return std::nullopt;
  }
  if (skip_to(is_this_call)) return std::nullopt;

  count_step();
  let_others_catch_up();
  if (call.row->call_class == Class::Wait) return Outcome{wait_alone(context_, call)};
  const bool can_run_here = call.row->call_class == Class::Time;
  const uint32_t now_ms = StreamReader(context_).upcoming().time_ms;
  for (int dozes = 0; dozes < 10 * kPatienceInDozes; ++dozes, context_.doze()) {
    if (const auto result = SpareResults(context_).take(call, now_ms)) return Outcome{*result};
    if (can_run_here) break;
  }
  if (!can_run_here) return std::nullopt;
  const int64_t result = execute_in_process(context_, call);
  broker::settle_outputs(call, result);
  return Outcome{result};
}

bool Spurious::has_result(uint64_t enter) const {
  if (context_.ring.header_at(enter)->type != RecordType::Enter) return true;
  for (uint64_t position = enter; position < context_.domain.head.load();) {
    const RecordHeader header = *context_.ring.header_at(position);
    if (header.type == RecordType::Result) return true;
    position += broker::record_bytes(header.size);
  }
  return false;
}

void Spurious::count_step() {
  state_.spurious_steps.fetch_add(1, std::memory_order_relaxed);
  if (++context_.task.agent.spurious_in_a_row > kMaxStepsInARow) StreamReader(context_).mismatch();
}

// Passes over one step of the leader: a ticket, or a call with all its records.
void Spurious::skip_step() {
  state_.spurious_steps.fetch_add(1, std::memory_order_relaxed);
  ExclusiveRun exclusive(context_);
  exclusive.end();
  StreamReader reader(context_);
  if (reader.upcoming().type == RecordType::Order) return Clocks(context_).pass();
  exclusive.leave_program();

  const auto pass_over = [&](RecordType type) {
    if (!can_skip(reader.begin(type))) reader.mismatch();
    reader.skip_payload();
    reader.finish();
  };
  const uint16_t row = reader.upcoming().row;
  if (row < broker::rows().size() && broker::rows()[row].call_class != Class::Wait)
    SpareResults(context_).keep();
  pass_over(RecordType::Enter);
  while (reader.upcoming().type == RecordType::Order) Clocks(context_).pass();
  pass_over(RecordType::Result);
}

// The leader's task did not take this step, so it had seen what others did before its next one.
void Spurious::let_others_catch_up() const {
  const uint32_t until_ms = StreamReader(context_).upcoming().time_ms;
  const uint32_t replica = context_.process.replica;
  // One that is queued may be waiting for this very task. Any other just needs a core.
  const auto patience_with = [&](uint16_t task) {
    const broker::FollowerState& other = context_.lane(task).follower[replica];
    const uint64_t cursor = other.cursor.load();
    if (task == context_.task.id || cursor >= context_.lane(task).head.load()) return 0;
    const auto ahead =
        static_cast<int32_t>(context_.ring_of(task).header_at(cursor)->time_ms - until_ms);
    if (ahead > 0) return 0;
    if (other.rest.load() != broker::Rest::Queued) return 50 * kPatienceInDozes;
    return ahead < 0 ? 5 * kPatienceInDozes : kPatienceInDozes / 5;
  };
  state_.rest.store(broker::Rest::Queued);
  for (uint32_t task = 1; task < context_.lane_count(); ++task) {
    for (int dozes = 0; dozes < patience_with(task); ++dozes) {
      context_.end_nap(task, replica);
      context_.doze();
    }
  }
  state_.rest.store(broker::Rest::Working);
}

}  // namespace tandem::ipmon

#include "ghumvee/features/replay/follower.h"

#include "broker/codec.h"
#include "broker/questions.h"
#include "broker/results.h"

namespace tandem::replay {
namespace {

// Valgrind can be this much slower than the recorded program.
constexpr int kSlowdown = 100;

}  // namespace

Clock::duration Follower::patience() const { return least_patience_ + kSlowdown * time_taken_; }

bool Follower::follow(const Record& record) {
  const int64_t passed_ms = int64_t{record.time_ms} - last_ms_.value_or(record.time_ms);
  time_taken_ = std::chrono::milliseconds(std::max(passed_ms, 0L));
  if (!is_note(record.type)) last_ms_ = record.time_ms;
  thread().recorded_tid = record.tid;
  thread().next_recorded = record.type == Type::Enter ? record.row : nullptr;

  if (record.type == Type::Enter) return std::exchange(continues_, false) || on_enter(record);
  if (record.type != Type::Result) return on_other(record);
  if (record.has(broker::kCallContinues)) {
    leave_remainder(record);
    return true;
  }
  const int64_t moved = std::exchange(moved_, 0);
  return on_result(record, moved == 0 ? record.value : moved + std::max(record.value, 0L));
}

// As ipmon/base/continuation.cc has done in the recorded run.
void Follower::leave_remainder(const Record& record) {
  continues_ = true;
  if (record.value <= 0 || record.value > INT32_MAX) return;
  moved_ += record.value;
  if (!is_in_step()) return;
  thread().take_outputs(record.payload);
  thread().deliver_outputs();
  broker::skip_received_bytes(*thread().captured());
}

void Follower::note_epoll_cookie(ByteView entered) {
  broker::Capture& call = *thread().captured();
  if (!sets_cookie(*call.row) || call.outputs.size() == 0) return;
  // Where the leader has chosen no key, the kernel has got the one in its call.
  const std::optional<uint64_t> chosen = broker::take_epoll_key(call);
  const broker::EnteredCall recorded = broker::parse_enter(*call.row, entered);
  for (const broker::Piece& event : recorded.arguments[call.outputs[0].arg].pieces) {
    const auto neutral = broker::read_as<uint64_t>(event.bytes, sizeof(uint32_t));
    thread().memory().epoll_cookies[chosen.value_or(neutral)] = call.cookie;
  }
}

}  // namespace tandem::replay

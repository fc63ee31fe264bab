#include "ghumvee/features/replay/follower.h"

#include "broker/codec.h"
#include "broker/questions.h"

namespace tandem::replay {
namespace {

// Valgrind can be this much slower than the recorded program.
constexpr int kSlowdown = 100;

}  // namespace

bool Follower::follow(const Record& record) {
  const int64_t passed_ms = int64_t{record.time_ms} - last_ms_.value_or(record.time_ms);
  patience_ = least_patience_ + kSlowdown * std::chrono::milliseconds(std::max(passed_ms, 0L));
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
  if (!is_in_step() || !receives_into_buffer(thread().row())) return;
  if (thread().captured()->outputs.size() == 0) return;
  thread().take_outputs(record.payload);
  thread().deliver_outputs();
  broker::Output& output = thread().captured()->outputs[0];
  output.address += output.filled;
  output.capacity -= output.filled;
}

void Follower::note_epoll_cookie(ByteView entered) {
  constexpr size_t kEvent = 3;
  const broker::Capture& call = *thread().captured();
  if (call.row->args[kEvent].kind != broker::Kind::EpollEvent) return;
  const broker::EnteredCall recorded = broker::parse_enter(*call.row, entered);
  for (const broker::Piece& event : recorded.arguments[kEvent].pieces) {
    thread().memory().epoll_cookies[broker::read_as<uint64_t>(event.bytes, sizeof(uint32_t))] =
        call.cookie;
  }
}

}  // namespace tandem::replay

#include "broker/codec.h"
#include "ghumvee/features/replay/own_calls.h"

namespace tandem::replay {
namespace {

constexpr long kNanosecondsInMicrosecond = 1000;

std::optional<size_t> kind_of_clock(const rules::Call& call) {
  const Act act = call.row->act;
  if (act == Act::ReadSeconds || act == Act::ReadTimeOfDay) return 0;
  if (act != Act::ReadClock) return std::nullopt;
  switch (call.arguments[0]) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE: return 0;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME: return 1;
    default: return std::nullopt;
  }
}

}  // namespace

void RecordedTime::note(const rules::Call& call, int64_t result, recording::ByteView outputs) {
  const std::optional<size_t> kind = kind_of_clock(call);
  if (!kind) return;
  const std::vector<std::string_view> filled = broker::parse_result(outputs);
  if (call.row->act == Act::ReadSeconds) {
    latest_[0] = {result, 0};
  } else if (!filled.empty() && filled[0].size() == sizeof(timespec)) {
    auto& time = latest_.at(*kind).emplace(broker::read_as<timespec>(filled[0]));
    if (call.row->act == Act::ReadTimeOfDay)
      time.tv_nsec = time.tv_nsec % 1'000'000 * kNanosecondsInMicrosecond;
  }
}

std::optional<rules::Result> RecordedTime::answer(const rules::Call& call) const {
  const std::optional<size_t> kind = kind_of_clock(call);
  std::optional<timespec> time = kind ? latest_.at(*kind) : std::nullopt;
  if (!time) return std::nullopt;
  if (call.row->act == Act::ReadTimeOfDay) time->tv_nsec /= kNanosecondsInMicrosecond;
  // Each of these calls' outputs begins with the seconds.
  return rules::Result{call.row->act == Act::ReadSeconds ? time->tv_sec : 0,
                       {std::string(reinterpret_cast<const char*>(&*time), sizeof *time)}};
}

}  // namespace tandem::replay

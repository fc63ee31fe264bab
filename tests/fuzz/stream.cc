// ghumvee's reading of a stream that replicas have written, from the ring to the report.
#include <algorithm>
#include <cstring>

#include "broker/call_table.h"
#include "ghumvee/core/tasks/domain.h"
#include "ghumvee/formats/report/divergence_text.h"
#include "ghumvee/formats/report/event_log.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/report/accounts.h"

namespace tandem::fuzz {
namespace {

constexpr uint64_t kRingBytes = 4096;
constexpr uint32_t kFollowers = 0b110;

// It lasts for all inputs, each of which sets whatever is read.
tasks::Domain& domain() {
  static report::Stats stats;
  static tasks::Domain domain(
      file_with(std::vector<uint8_t>(broker::kDomainStateBytes + kRingBytes)), kRingBytes,
      kFollowers, stats);
  return domain;
}

// Puts the payload in the ring under any header at any position, and reads it as ghumvee does.
std::vector<uint8_t> through_the_ring(FuzzedDataProvider& input, const std::string& payload) {
  broker::DomainState& state = domain().state();
  const broker::Ring ring{reinterpret_cast<std::byte*>(&state) + broker::kDomainStateBytes,
                          kRingBytes};
  const auto position = input.ConsumeIntegral<uint64_t>();
  std::memset(ring.bytes, 0, kRingBytes);
  *ring.header_at(position) = {.size = input.ConsumeIntegral<uint32_t>(),
                               .task = input.ConsumeIntegral<uint16_t>()};
  std::memcpy(ring.payload_at(position), payload.data(),
              std::min(payload.size(), ring.room_at(position)));
  state.follower[1].cursor = state.follower[2].cursor = position;
  state.head = input.ConsumeIntegral<uint64_t>();

  const std::optional<tasks::StreamRecord> record = domain().next_record(1);
  domain().rouse_followers();
  domain().append_for_all({}, std::as_bytes(std::span(payload)));
  if (!record) return {};
  require(record->payload.size() < kRingBytes, "a record is smaller than the ring");
  return record->payload;
}

report::Account account_of(int replica, const broker::Row& row, FuzzedDataProvider& input) {
  const std::string payload = input.ConsumeRandomLengthString();
  report::Account account;
  account.replica = replica;
  account.row = &row;
  account.payload = input.ConsumeBool() ? through_the_ring(input, payload)
                                        : std::vector<uint8_t>(payload.begin(), payload.end());
  return account;
}

}  // namespace

void try_input(std::span<const uint8_t> bytes) {
  FuzzedDataProvider input(bytes.data(), bytes.size());
  const auto any_row = [&] {
    return &broker::rows()[input.ConsumeIntegral<uint16_t>() % broker::rows().size()];
  };
  const broker::Row* row = any_row();
  report::Divergence divergence{report::Reason::Arguments, {}};
  for (int replica = 0; replica < 3 && input.remaining_bytes() > 0; ++replica) {
    divergence.accounts.push_back(account_of(replica, *row, input));
    if (input.ConsumeBool()) row = any_row();
  }
  if (divergence.accounts.empty()) return;
  for (const std::string& line : report::divergence_lines(divergence)) {
    require(report::is_plain_ascii(line), "a report is plain text");
  }
  require(report::is_plain_ascii(report::divergence_event(divergence)), "an event is plain text");
}

}  // namespace tandem::fuzz

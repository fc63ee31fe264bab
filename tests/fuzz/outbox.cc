// The courier, with one voter that is honest and two whose outboxes hold anything at all.
#include <algorithm>
#include <cstring>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/courier/bench.h"

namespace tandem::fuzz {
namespace {

using courier::Bench;

constexpr int kFd = 5;

void scribble(const Bench& bench, uint32_t replica, FuzzedDataProvider& input) {
  const broker::Outbox outbox = bench.post.outbox(replica, 0);
  const std::string bytes = input.ConsumeRandomLengthString(128);
  std::memcpy(outbox.at(bench.post.delivered(0)) + input.ConsumeIntegral<uint8_t>(), bytes.data(),
              bytes.size());
  if (input.ConsumeBool()) outbox.head = input.ConsumeIntegral<uint64_t>();
}

}  // namespace

void try_input(std::span<const uint8_t> bytes) {
  FuzzedDataProvider input(bytes.data(), bytes.size());
  Bench bench;
  const auto honest = input.ConsumeIntegralInRange<uint32_t>(0, Bench::kReplicas - 1);
  // Without the honest one, any label gets as far as the calls.
  const bool has_honest_voter = input.ConsumeBool();
  if (!has_honest_voter) bench.ledger().voters = 1U << (honest + 1) % Bench::kReplicas;
  const auto tamper = [&] {
    scribble(bench, (honest + input.ConsumeIntegralInRange(1, 2)) % Bench::kReplicas, input);
  };
  bench.during_call = [&] {
    if (input.ConsumeBool()) tamper();
  };

  std::vector<std::pair<std::string, broker::Terms>> asked_for;
  for (int step = 0; step < 64 && input.remaining_bytes() > 0; ++step) {
    if (input.ConsumeBool()) {
      const std::string data = std::to_string(100 + step) + input.ConsumeRandomLengthString(64);
      const auto terms = input.PickValueInArray(
          {broker::Terms::Awaited, broker::Terms::Promised, broker::Terms::Tentative});
      bench.put_in_all({.action = broker::Action::Send, .terms = terms, .fd = kFd}, data);
      asked_for.emplace_back(data, terms);
    }
    if (input.ConsumeBool()) tamper();
    bench.make_round();
  }
  if (!has_honest_voter) return;
  // A tentative parcel may be left to lockstep, and no other may be passed over.
  std::string_view sent = bench.sent[kFd];
  for (const auto& [data, terms] : asked_for) {
    if (sent.starts_with(data)) {
      sent.remove_prefix(data.size());
    } else if (terms != broker::Terms::Tentative) {
      break;
    }
  }
  require(sent.empty() && bench.sent.size() == 1,
          "only the honest voter's bytes leave, and in their order");
  require(std::ranges::count(bench.calls, SYS_sendmsg) == std::ssize(bench.calls),
          "only the honest voter's calls are made");
}

}  // namespace tandem::fuzz

// A call where replicas may be unlike. ghumvee decides; IP-MON only knows when to ask.

#include <optional>
#include <utility>

#include "broker/results.h"
#include "ipmon/base/bytes.h"
#include "ipmon/follow/follower.h"
#include "ipmon/lead/leader.h"
#include "ipmon/stream/stream_reader.h"

namespace tandem::ipmon {
namespace {

using broker::Capture;
using broker::Question;
using broker::Ruling;

class Consulter {
 public:
  Consulter(const Context& context, Capture& call)
      : context_(context), call_(call), unlikeness_(context.process.unlikeness) {}

  Outcome run() {
    if (may_be_own() && ask(Question::IsOwn) == Ruling::Done) return done();
    while (!context_.process.leads && needs_ruling()) {
      const Ruling ruling = ask(Question::Differs);
      if (ruling == Ruling::Done) return done();
      if (ruling == Ruling::AsUsual) break;
      pairing_.ruling = ruling;
      if (ruling != Ruling::Skip) return follow(context_, call_, &pairing_);
      if (const std::optional<Outcome> outcome = skip()) return *outcome;
    }
    // The former leader may have written a part of this call's bytes.
    if (has_skipped_ && context_.process.is_heir && ask(Question::TookOver) == Ruling::Done) {
      return done();
    }
    return context_.process.leads ? lead(context_, call_) : follow(context_, call_);
  }

 private:
  [[nodiscard]] bool may_be_own() const {
    for (const size_t arg : call_.row->positions_of(broker::Kind::Fd)) {
      if (broker::is_private_fd(call_.compared[arg])) return true;
    }
    return unlikeness_.maybe_own.has(index_of(*call_.row)) || opens_own_map() ||
           unlikeness_.loader.contains(context_.task.frame.rip);
  }

  [[nodiscard]] bool opens_own_map() const {
    return unlikeness_.has_own_layouts && call_.row->call_class == broker::Class::Open &&
           call_.inputs.size() == 1 && call_.inputs[0].size == broker::kOwnMap.size() + 1 &&
           equal_bytes(call_.inputs[0].data,
                       reinterpret_cast<const std::byte*>(broker::kOwnMap.data()),
                       broker::kOwnMap.size());
  }

  // Waits for the leader's call, and leaves it in the stream.
  bool needs_ruling() {
    StreamReader reader(context_);
    const broker::RecordHeader& enter = pairing_.enter;
    if (!reader.peek(pairing_.enter)) return false;
    const size_t row = index_of(*call_.row);
    if (context_.task.consultation.is_in_rule || unlikeness_.watched.has(row) || enter.row != row ||
        (enter.flags & broker::kMoreFragments) != 0) {
      reader.await_rest();
      return true;
    }
    std::span<const std::byte> rest = reader.peeked();
    bool is_equal = true;
    call_.serialise([&](const void* data, size_t size) {
      is_equal = is_equal && size <= rest.size() &&
                 equal_bytes(rest.data(), static_cast<const std::byte*>(data), size);
      if (is_equal) rest = rest.subspan(size);
    });
    return !is_equal || !rest.empty();
  }

  // This replica comes to a rendezvous, if there is one, with a call that does nothing.
  std::optional<Outcome> skip() {
    Capture nothing;
    nothing.row = &broker::find_row(broker::kSpinYield, {});
    nothing.compared = nothing.staged = {};
    const uint32_t number = std::exchange(context_.task.number, broker::kSpinYield);
    has_skipped_ = true;
    const Outcome skipped = follow(context_, nothing, &pairing_);
    context_.task.number = number;

    const bool is_done = context_.task.consultation.ruling == Ruling::Done;
    if (!is_done && !skipped.signal_follows) return std::nullopt;
    return Outcome{is_done ? pairing_.answer : broker::kRestartAlways, skipped.signal_follows};
  }

  Ruling ask(Question question) {
    result_ = context_.consult(question, call_.staged);
    return context_.task.consultation.ruling;
  }

  Outcome done() {
    broker::settle_outputs(call_, result_);
    return {result_};
  }

  const Context& context_;
  Capture& call_;
  const broker::Unlikeness& unlikeness_;
  Pairing pairing_;
  int64_t result_ = 0;
  bool has_skipped_ = false;
};

}  // namespace

Outcome run_among_unlike(const Context& context, Capture& call) {
  return Consulter(context, call).run();
}

}  // namespace tandem::ipmon

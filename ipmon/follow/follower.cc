#include "ipmon/follow/follower.h"

#include <tuple>
#include <utility>

#include "broker/results.h"
#include "broker/scratch.h"
#include "ipmon/lead/leader.h"
#include "ipmon/lead/routing.h"
#include "ipmon/parallel/call_order.h"
#include "ipmon/parallel/spurious.h"
#include "ipmon/stream/outbox_writer.h"
#include "ipmon/stream/stream_reader.h"

namespace tandem::ipmon {
namespace {

using broker::Capture;
using broker::RecordHeader;
using broker::RecordType;
using broker::Route;
using broker::Ruling;

// Calls `read` until it has had a whole record. False if the stream has ended instead.
template <typename Read>
bool read_record(Read read) {
  Reading reading = Reading::Void;
  while (reading == Reading::Void) reading = read();
  return reading == Reading::Whole;
}

// Comes back when this replica leads. ghumvee brings what the former leader's call had returned.
void take_over(const Context& context, bool keeps_turn, const Capture* unfinished = nullptr) {
  if (context.process.leads) return;
  context.task.keeps_turn = keeps_turn;
  context.request(broker::Request::TakeOver,
                  unfinished == nullptr ? 0 : broker::address_of(&unfinished->outputs));
}

class FollowersCall {
 public:
  FollowersCall(const Context& context, Capture& call, Pairing* pairing)
      : context_(context), call_(call), pairing_(pairing) {}

  Outcome run() {
    if (context_.task.replays_order) {
      if (const std::optional<Outcome> outcome = Spurious(context_).answer(call_)) return *outcome;
    }
    if (!read_record([this] { return check_call(); })) return lead_instead();
    context_.task.leader_is_near = enter_.route >= Route::Confirm;
    if (is_for_courier()) OutboxWriter(context_).tell_courier(enter_.route == Route::Confirm);
    if (enter_.route >= Route::Lockstep) return join_lockstep();
    return read_record([this] { return take_result(); }) ? as_flags_say() : conclude_instead();
  }

 private:
  [[nodiscard]] bool is_for_courier() const { return (enter_.flags & broker::kForCourier) != 0; }

  Outcome as_flags_say() {
    if ((result_flags_ & broker::kDiscarded) != 0) broker::discard_received_bytes(call_);
    if ((result_flags_ & broker::kHasOwnBytes) != 0)
      std::ignore = context_.ask_for_own_bytes(call_);
    if (context_.task.excuse.state != broker::Excuse::State::None) fit_result_to_own_call();
    return outcome_;
  }

  [[gnu::cold]] void fit_result_to_own_call() {
    const broker::Excuse excuse = std::exchange(context_.task.excuse, {});
    if (excuse.leaders_bytes == excuse.own_bytes) return;
    if (outcome_.result == excuse.leaders_bytes || outcome_.result > excuse.own_bytes)
      outcome_.result = excuse.own_bytes;
  }

  Reading check_call() {
    parcel_.reset();
    enter_ = reader_.begin(RecordType::Enter, context_.task.leader_is_near);
    if (pairing_ != nullptr) return take_paired_call();
    if (enter_.row != broker::index_of(*call_.row) || !is_permitted(context_, enter_))
      reader_.mismatch();
    const bool may_differ = (enter_.flags & broker::kMayDiffer) != 0;
    if (may_differ) {
      reader_.skip_payload();
    } else {
      call_.serialise([this](const void* data, size_t size) { reader_.expect(data, size); });
      if (reader_.take_excuse()) return finish_call();
    }
    if (is_for_courier() && reader_.is_reading()) {
      const OutboxWriter outbox(context_);
      parcel_ = parcel_of(call_, enter_);
      // A mapped file that has been truncated ends this replica's copy early.
      if (may_differ &&
          (!parcel_ || parcel_->label.stride() != enter_.detail * broker::kParcelAlignment))
        parcel_ = broker::abstention(enter_);
      if (!parcel_ || !outbox.exists() || !outbox.has_room(*parcel_)) reader_.mismatch();
    }
    return finish_call();
  }

  // The next record may be another task's, which then runs beside this one and shares its outbox.
  // For a call that a rule or an audit has let pass, ghumvee has sent the parcel.
  Reading finish_call() {
    const OutboxWriter outbox(context_);
    if (reader_.expect_end() && enter_.route != Route::Relaxed && outbox.exists()) {
      if (parcel_) outbox.put(*parcel_);
      parcel_end_ = outbox.head();
      if (enter_.route >= Route::Lockstep) context_.task.sent_before_lockstep = parcel_end_;
    }
    return reader_.finish();
  }

  // If the leader has been replaced meanwhile, the ruling was about another record.
  [[gnu::cold]] Reading take_paired_call() {
    Pairing* pairing = std::exchange(pairing_, nullptr);
    if (pairing->ruling == Ruling::Diverge || enter_.sequence != pairing->enter.sequence ||
        enter_.row != pairing->enter.row || !is_permitted(context_, enter_)) {
      reader_.mismatch();
    }
    reader_.skip_payload();
    const Reading reading = finish_call();
    if (reading == Reading::Whole) pairing_ = pairing;
    return reading;
  }

  void begin_result() {
    if (context_.task.replays_order) pass_tickets_of_call(context_);
    const RecordHeader& result = reader_.begin(RecordType::Result, context_.task.leader_is_near);
    outcome_ = {result.value, (result.flags & broker::kSignalFollows) != 0,
                (result.flags & broker::kCallContinues) != 0, result.time_ms - enter_.time_ms};
    result_flags_ = result.flags;
    if (pairing_ == nullptr || !context_.task.consultation.wants_result || !reader_.is_reading())
      return;
    reader_.await_rest();
    pairing_->answer = context_.consult(broker::Question::Resulted, call_.staged);
    if (context_.task.consultation.ruling == Ruling::Diverge) reader_.mismatch();
  }

  // ghumvee brings the results of a lockstep call, so the record only has to agree with them.
  Outcome join_lockstep() {
    if ((enter_.kinds & broker::kHeedSegments) != 0) broker::stage_segments(call_);
    reader_.step_aside();
    const int64_t result = context_.lockstep_call(call_.staged);
    const bool has_record = read_record([&] {
      begin_result();
      const bool is_own_address = context_.process.unlikeness.has_own_layouts &&
                                  call_.row->call_class == broker::Class::Memory;
      if (!is_own_address &&
          outcome_.result != broker::portable_result(*call_.row, result, context_.process.window))
        reader_.mismatch();
      reader_.skip_payload();
      return reader_.finish();
    });
    if (!has_record) {
      take_over(context_, shares_work_at_result(*call_.row));
      return conclude(context_, call_, enter_, result);
    }
    broker::settle_outputs(call_, outcome_.result = result);
    return as_flags_say();
  }

  // Otherwise a leader could drop agreed bytes, by spoiling its parcel and reporting a success.
  void check_against_ledger() {
    const OutboxWriter outbox(context_);
    if (outbox.delivered() < parcel_end_ || outbox.answer() != outcome_.result) reader_.mismatch();
  }

  Reading take_result() {
    begin_result();
    if (parcel_ && parcel_->label.terms == broker::Terms::Tentative) check_against_ledger();
    if (pairing_ != nullptr && pairing_->ruling == Ruling::Skip) reader_.skip_payload();
    for (broker::Output& output : call_.outputs) {
      reader_.take(&output.filled, sizeof output.filled);
      if (output.filled > output.capacity) reader_.mismatch();
      reader_.take(output.data, output.filled);
    }
    if (call_.row->runs == broker::Runs::Everywhere && outcome_.result != broker::kRestartAlways) {
      if (call_.names_monitor) reader_.mismatch();
      if (reader_.is_reading()) context_.insist(*call_.row, call_.staged, context_.task.result);
    }
    return reader_.finish();
  }

  [[gnu::cold]] Outcome lead_instead() {
    take_over(context_, true);
    return lead(context_, call_);
  }

  [[gnu::cold]] Outcome conclude_instead() {
    if (is_for_courier()) {
      // ghumvee lets the courier finish before a change of leader.
      take_over(context_, false);
      const int64_t answer = OutboxWriter(context_).answer();
      stage_courier_outputs(call_, answer);
      return conclude(context_, call_, enter_, answer);
    }
    take_over(context_, shares_work_at_result(*call_.row), &call_);
    // If every replica must run the call, this one has yet to. So it makes the call again in place
    // of taking the former leader's result, which is safe for all such calls.
    const int64_t result =
        call_.row->runs == broker::Runs::Everywhere ? broker::kRestartAlways : context_.task.result;
    broker::settle_outputs(call_, result);
    broker::translate_addresses(
        call_, [this](uint64_t word) { return context_.process.former_window.to_portable(word); });
    return conclude(context_, call_, enter_, result);
  }

  const Context& context_;
  Capture& call_;
  Pairing* pairing_;
  StreamReader reader_{context_};
  RecordHeader enter_;
  std::optional<broker::Parcel> parcel_;
  uint64_t parcel_end_ = 0;
  Outcome outcome_;
  uint8_t result_flags_ = 0;
};

}  // namespace

void start_following(const Context& context) {
  StreamReader reader(context);
  const bool has_record = read_record([&reader] {
    reader.begin(RecordType::Start, true);
    return reader.finish();
  });
  if (has_record) return;
  take_over(context, false);
  start_leading(context);
}

Outcome follow(const Context& context, Capture& call, Pairing* pairing) {
  return FollowersCall(context, call, pairing).run();
}

}  // namespace tandem::ipmon

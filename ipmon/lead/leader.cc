#include "ipmon/lead/leader.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "broker/questions.h"
#include "broker/results.h"
#include "ipmon/base/continuation.h"
#include "ipmon/base/epoll_shadow.h"
#include "ipmon/base/local_memory.h"
#include "ipmon/lead/courier_route.h"
#include "ipmon/lead/file_map.h"
#include "ipmon/lead/own_ports.h"
#include "ipmon/lead/routing.h"
#include "ipmon/lead/stack_note.h"
#include "ipmon/parallel/call_order.h"
#include "ipmon/stream/stream_writer.h"
#include "ipmon/stream/turn.h"

namespace tandem::ipmon {
namespace {

using broker::Blocks;
using broker::Capture;
using broker::RecordType;
using broker::Route;

template <bool kHasModes>
class LeadersCall {
 public:
  LeadersCall(const Context& context, Capture& call)
      : context_(context), call_(call), row_(*call.row), started_(ticks()), now_(started_) {
    header_.task = context.task.id;
    header_.row = broker::index_of(row_);
    header_.time_ms = context.process.ticks.to_ms(started_);
  }

  Outcome run() {
    plan();
    context_.task.result = broker::kRestartAlways;
    if (replays_order()) CallOrder(context_, call_).before_enter();
    // The parcel comes first, so that no follower's outbox is ever ahead of the leader's.
    if (parcel_) send_parcel();
    publish_enter();
    if (replays_order()) CallOrder(context_, call_).before_execution(header_.route);
    // A call that waits may never return, and an allowlist must know of it all the same.
    if (!parcel_) count_call();
    const int64_t result = parcel_ ? leave_to_courier() : execute();
    if (replays_order()) CallOrder(context_, call_).after_execution(result);
    context_.task.result = result;
    // If a signal has put the call off, it is made again in lockstep, where ghumvee decides
    // whether the signal interrupts it or comes first.
    const bool put_off = result == broker::kRestartAlways && header_.route < Route::Lockstep;
    pass_turn_if_due();
    const bool continues = (was_woken() || parcel_) && was_cut_short(context_, call_, result) &&
                           !context_.signal_held() && (!parcel_ || would_have_waited());
    const Outcome outcome{result, context_.signal_held() && !put_off, continues,
                          context_.process.ticks.to_ms(now_) - header_.time_ms};
    publish_result(outcome, may_have_read_stand_ins());
    if (context_.task.needs_lockstep) return outcome;
    if (parcel_) count_call();
    count_time();
    return outcome;
  }

  // The former leader's death may have cut the call short.
  Outcome conclude(const broker::RecordHeader& enter, int64_t result) {
    header_.route = enter.route;
    header_.kinds = enter.kinds;
    const bool may_have_deferred = !context_.task.has_lane && OutboxWriter(context_).exists();
    if (may_have_deferred && waits_for_epoll(row_) && result > 0 && enter.route == Route::Relaxed)
      result = without_events_of_closed(result);
    context_.task.result = result;
    turn_.take();
    if (result != broker::kRestartAlways) files_.update(call_, result);
    const bool has_signal = context_.signal_held() && result != broker::kRestartAlways;
    const Outcome outcome{result, has_signal,
                          !has_signal && result > 0 && was_cut_short(context_, call_, result)};
    // The former leader may have put its own bytes in the place of the last stand-in.
    publish_result(outcome, row_.call_class == broker::Class::Read);
    return outcome;
  }

 private:
  [[nodiscard]] bool replays_order() const { return kHasModes && context_.task.replays_order; }
  [[nodiscard]] bool was_woken() const {
    return __atomic_load_n(&context_.task.was_woken, __ATOMIC_RELAXED) != 0;
  }

  [[nodiscard]] ClockId file_map_lock() const {
    return kHasModes && can_name_descriptors(row_) ? broker::clocks::kFileMap
                                                   : broker::clocks::kNone;
  }

  void plan() {
    context_.task.was_woken = 0;
    writer_.bound_lead(header_.time_ms);
    promises_.note_hand_overs();
    const ClockHold hold(context_, file_map_lock());
    if (can_name_descriptors(row_)) promises_.await_closes_of(call_);
    if (row_.call_class == broker::Class::Network) OwnPorts(context_).before(call_);
    header_.route = choose_route(context_, files_, call_, header_);
    if (needs_courier(context_, row_, header_)) plan_for_courier();
    context_.task.needs_lockstep = false;
    if (parcel_) return;

    if ((header_.kinds & broker::kHeedSegments) != 0) broker::stage_segments(call_);
    blocks_ = row_.blocks;
    if (blocks_ == Blocks::ByDescriptor) {
      const bool matters =
          context_.domain.tasks.load(std::memory_order_relaxed) > 1 || promises_.may_be_open();
      blocks_ = matters && files_.may_block(call_) ? Blocks::Always : Blocks::Rarely;
    }
    if (header_.route >= Route::Lockstep) {
      if (row_.call_class != broker::Class::Open && !concerns_memory(row_))
        promises_.note_lockstep_call();
      // ghumvee compares the copies, so no other task may change them meanwhile.
      if (files_.names_copied_file(call_)) blocks_ = Blocks::Never;
    }
    if (promises_.may_be_open() && promises_.must_precede(call_, header_.route))
      promises_.await_all();
    if (header_.route == Route::Relaxed && could_overtake_backlog())
      header_.route = Route::Lockstep;
  }

  [[nodiscard]] bool could_overtake_backlog() const {
    if (row_.call_class != broker::Class::Write && row_.carried == broker::Carried::No)
      return false;
    const OutboxWriter outbox(context_);
    return outbox.exists() && outbox.ledger().has_backlogs.load();
  }

  void plan_for_courier() {
    // A late error is returned in place of the call, which only the followers have compared then.
    if (row_.call_class == broker::Class::Write && row_.carried != broker::Carried::No &&
        (header_.flags & broker::kMayDiffer) == 0)
      late_error_ = promises_.take_late_error(call_.compared[0]);
    if (late_error_ != 0) {
      header_.route = Route::Confirm;
    } else if (context_.task.needs_lockstep) {
      header_.route = Route::Lockstep;
    } else {
      parcel_ = CourierRoute(context_, files_, promises_, call_).choose(header_);
    }
  }

  void send_parcel() {
    const OutboxWriter outbox(context_);
    if (!outbox.has_room(*parcel_)) outbox.await(outbox.head());
    outbox.put(*parcel_);
    header_.flags |= broker::kForCourier;
    header_.detail = parcel_->label.stride() / broker::kParcelAlignment;
    forget_closed_descriptor();
  }

  // The courier does not wait for a peer, so the task can keep the turn.
  int64_t leave_to_courier() {
    const OutboxWriter outbox(context_);
    context_.domain.last_parcel_at = writer_.head();
    int64_t result = parcel_->label.full_result();
    if (header_.route == Route::Deferred) {
      promises_.add(call_);
      if (context_.domain.followers.load(std::memory_order_relaxed) == 0)
        outbox.tell_courier(false);
    } else {
      outbox.await(outbox.head());
      promises_.await_all();
      result = outbox.answer();
      context_.task.needs_lockstep = result == broker::kRestartAlways;
      now_ = ticks();
      note_result(result);
    }
    stage_courier_outputs(call_, result);
    return result;
  }

  // Whether the kernel would have gone on with a write that the courier has left half done.
  bool would_have_waited() {
    const broker::Label& label = parcel_->label;
    if (label.action == broker::Action::Send && (label.words[0] & MSG_DONTWAIT) != 0) return false;
    const ClockHold hold(context_, file_map_lock());
    files_.classified(label.fd).has_flags = false;
    return files_.may_block(call_);
  }

  void publish_enter() {
    if (header_.route < Route::Confirm &&
        context_.domain.followers.load(std::memory_order_relaxed) != 0)
      note_stack(context_, header_.time_ms);
    header_.type = RecordType::Enter;
    header_.value = static_cast<int64_t>(context_.note().site);
    writer_.append(header_, [this](auto sink) { call_.serialise(sink); });
  }

  int64_t execute() {
    const bool is_lockstep = header_.route >= Route::Lockstep;
    if (header_.route == Route::Confirm) writer_.await_followers(writer_.head());
    if (is_lockstep) writer_.urge_followers();
    if (late_error_ != 0) return late_error_;

    forget_closed_descriptor();
    const int64_t result =
        is_lockstep ? without_turn([this] { return context_.lockstep_call(call_.staged); })
        : promises_.may_be_open()
            ? execute_beside_promises()
            : without_turn([this] { return execute_in_process(context_, call_); });
    return result == broker::kRestartAlways || !can_name_descriptors(row_) ? result
                                                                           : note_result(result);
  }

  // A task that is alone lets its batch leave before it waits. If it ran on, batches would grow,
  // and so would the time that clients wait. But another task can fill that time with its own work.
  bool try_to_leave_batch() {
    return context_.domain.has_several_processes ? promises_.hand_over() : turn_.is_wanted();
  }

  int64_t execute_beside_promises() {
    if (blocks_ == Blocks::Always && !promises_.find_kept()) {
      if (const std::optional<int64_t> events = poll_within_batch()) return *events;
      if (row_.call_class == broker::Class::Poll && promises_.close_sockets())
        promises_.await_all();
      try_to_leave_batch() ? writer_.urge_followers() : promises_.await_all();
    }
    const int64_t result = without_turn([this] { return execute_in_process(context_, call_); });
    if (!promises_.would_have_changed(call_, result)) return result;
    context_.task.result = broker::kRestartAlways;
    promises_.await_all();
    return broker::kRestartAlways;
  }

  // A batch ends where the program waits. But one that takes its events a few at a time, or that
  // does not wait at all, is still in the middle of one. So is one that has closed a socket and has
  // more to do: a server that accepts one connection at a time would otherwise wait for each close.
  std::optional<int64_t> poll_within_batch() {
    constexpr uint64_t kFewEvents = 16;
    const uint8_t timeout = row_.position_of(Role::Timeout);
    if (timeout == broker::kNoArg || row_.args[timeout].kind != broker::Kind::Int)
      return std::nullopt;
    Arguments arguments = call_.staged;
    const bool waits = std::exchange(arguments[timeout], 0) != 0;
    const bool has_closed = promises_.close_sockets();
    if (waits && !has_closed && arguments[row_.args[1].count_arg] > kFewEvents) return std::nullopt;
    int64_t events = context_.fast_call(row_, arguments);
    if (has_closed && events > 0) {
      events = without_events_of_closed(events);
      if (events == broker::kRestartAlways) return std::nullopt;
      writer_.urge_followers();
    }
    return events != 0 || !waits ? std::optional(events) : std::nullopt;
  }

  // If none is left, the call is still to be made.
  int64_t without_events_of_closed(int64_t events) {
    const int64_t left = drop_events_of_closed(context_, call_, events);
    return context_.task.result = left == 0 ? broker::kRestartAlways : left;
  }

  // Another task may be given the number before this one is back.
  void forget_closed_descriptor() {
    const bool is_early =
        row_.effect == broker::Effect::Closes
            ? header_.route != Route::Deferred
            : kHasModes && context_.task.is_parallel && row_.effect != broker::Effect::None;
    if (!is_early) return;
    const ClockHold hold(context_, file_map_lock());
    files_.update(call_, -EBADF);
  }

  int64_t note_result(int64_t result) {
    const ClockHold hold(context_, file_map_lock());
    // During a close that lingers, another task may have got the number and closed it late.
    const bool is_reused = row_.effect == broker::Effect::Closes &&
                           files_.find(call_.compared[0]) != nullptr &&
                           files_.find(call_.compared[0])->is_closing;
    if (!is_reused) files_.update(call_, result);
    switch (row_.call_class) {
      case broker::Class::Open: return result < 0 ? result : note_opened_file(result);
      case broker::Class::Read: return result == 0 ? note_end_of_input() : result;
      case broker::Class::Accept: return result < 0 ? result : note_connection(result);
      case broker::Class::Network: OwnPorts(context_).after(call_); break;
      case broker::Class::Descriptor: std::ignore = files_.find(result); break;
      case broker::Class::Write:
      case broker::Class::Control:
        CourierRoute(context_, files_, promises_, call_).observe(result);
        break;
      default: break;
    }
    return result;
  }

  int64_t note_opened_file(int64_t fd) {
    files_.forget(fd, fd);
    if (FileEntry* entry = files_.find(fd)) {
      const uint64_t flags = row_.word(Role::DescriptorFlags, call_.compared);
      entry->is_read_only = true;
      entry->has_flags = row_.has(Role::DescriptorFlags);
      entry->is_readable = (flags & O_PATH) == 0;
      entry->is_nonblocking = (flags & O_NONBLOCK) != 0;
    }
    const bool needs_judging = header_.route < Route::Lockstep && files_.classified(fd).is_suspect;
    return needs_judging ? judged_by_ghumvee(broker::Request::Judge, fd) : fd;
  }

  int64_t note_connection(int64_t fd) {
    const bool needs_judging =
        header_.route < Route::Lockstep && context_.shared().screens_connections;
    return needs_judging ? judged_by_ghumvee(broker::Request::Screen, fd) : fd;
  }

  // A socket that has handed its error to the courier looks as if the peer had closed it in order.
  int64_t note_end_of_input() {
    const FileEntry* entry = files_.find(call_.compared[0]);
    if (entry == nullptr || !entry->is_tcp || header_.route >= Route::Lockstep) return 0;
    if (promises_.are_open_on(*entry)) promises_.await_all();
    return promises_.take_late_error(call_.compared[0]);
  }

  int64_t judged_by_ghumvee(broker::Request request, int64_t fd) {
    context_.request(request, fd);
    const auto result = static_cast<int64_t>(context_.task.request_value);
    if (result != fd) files_.forget(fd, fd);
    return result;
  }

  template <typename Call>
  int64_t without_turn(Call call) {
    // A task that is alone has nobody to make way for, until this very call makes one.
    const bool is_alone = context_.domain.tasks.load(std::memory_order_relaxed) == 1;
    if (!is_alone && blocks_ == Blocks::Always) {
      const bool yields = row_.act == Act::Yield || row_.act == Act::Spin;
      turn_.release(yields || turn_.slice_is_over(started_));
    } else if (!is_alone && blocks_ == Blocks::Rarely) {
      if (context_.domain.has_several_processes && promises_.may_be_open())
        promises_.take_place_in_line();
      turn_.lend();
    }
    const int64_t result = call();
    turn_.take();
    if (blocks_ != Blocks::Never) now_ = ticks();
    return result;
  }

  void pass_turn_if_due() {
    if (!turn_.slice_is_over(std::max(now_, context_.domain.turn_since)) ||
        shares_work_at_result(row_)) {
      return;
    }
    if (promises_.may_be_open() && !try_to_leave_batch()) promises_.await_all();
    turn_.release(true);
    turn_.take();
    now_ = ticks();
  }

  // That is what MSG_TRUNC means to TCP. Other sockets fill the buffer as far as they can.
  [[nodiscard]] bool discards_bytes() const {
    return row_.call_class == broker::Class::Read &&
           (row_.word(Role::MessageFlags, call_.compared) & MSG_TRUNC) != 0 &&
           socket_option<int>(context_, call_.compared[0], SO_PROTOCOL) == IPPROTO_TCP &&
           socket_option<int>(context_, call_.compared[0], SO_TYPE) == SOCK_STREAM;
  }

  bool may_have_read_stand_ins() {
    const ClockHold hold(context_, file_map_lock());
    return files_.may_have_read_stand_ins(call_);
  }

  void publish_result(Outcome outcome, bool may_have_stand_ins) {
    broker::settle_outputs(call_, outcome.result);
    const bool is_discarded = outcome.result > 0 && discards_bytes();
    if (is_discarded) broker::discard_received_bytes(call_);
    LocalMemory memory(context_.process.window);
    broker::make_outputs_portable(call_, context_.process.window, memory);
    const bool has_own_bytes =
        may_have_stand_ins && outcome.result > 0 && context_.ask_for_own_bytes(call_);
    header_.type = RecordType::Result;
    header_.time_ms += outcome.took_ms;
    header_.flags = (outcome.signal_follows ? broker::kSignalFollows : 0) |
                    (outcome.continues ? broker::kCallContinues : 0) |
                    (has_own_bytes ? broker::kHasOwnBytes : 0) |
                    (is_discarded ? broker::kDiscarded : 0);
    header_.value = broker::portable_result(row_, outcome.result, context_.process.window);
    writer_.append(header_, [this](auto sink) { call_.serialise_outputs(sink); });
    if (outcome.signal_follows) writer_.urge_followers();
  }

  // ghumvee counts the calls that it sees, since some of them never come back here.
  void count_call() const {
    broker::RowCounts& counts = context_.domain.counts[header_.row];
    if (header_.route < Route::Lockstep) ++counts.calls[static_cast<size_t>(header_.route)];
    counts.kinds |= header_.kinds;
  }

  void count_time() const {
    if (!context_.process.times_calls) return;
    context_.domain.counts[header_.row].ticks[static_cast<size_t>(header_.route)] +=
        ticks() - started_;
  }

  const Context& context_;
  Capture& call_;
  const Row& row_;
  uint64_t started_;
  uint64_t now_;
  broker::RecordHeader header_;
  Blocks blocks_ = Blocks::Never;
  int64_t late_error_ = 0;
  std::optional<broker::Parcel> parcel_;
  Turn turn_{context_};
  FileMap files_{context_};
  StreamWriter writer_{context_};
  Promises promises_{context_, files_};
};

}  // namespace

void start_leading(const Context& context) {
  Turn(context).take();
  // Parallel threads of the parent may have changed the map while the kernel copied descriptors.
  if (context.task.has_lane && context.task.pid == context.task.tid)
    FileMap(context).forget(0, UINT32_MAX);
  StreamWriter writer(context);
  writer.begin({.time_ms = context.process.ticks.to_ms(ticks()), .type = RecordType::Start}, 0);
  writer.finish();
}

Outcome lead(const Context& context, Capture& call) {
  return LeadersCall<true>(context, call).run();
}

Outcome lead_without_modes(const Context& context, Capture& call) {
  return LeadersCall<false>(context, call).run();
}

Outcome conclude(const Context& context, Capture& call, const broker::RecordHeader& enter,
                 int64_t result) {
  return LeadersCall<true>(context, call).conclude(enter, result);
}

}  // namespace tandem::ipmon

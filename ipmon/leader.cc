#include "ipmon/leader.h"

#include <algorithm>

#include "broker/results.h"
#include "ipmon/call_order.h"
#include "ipmon/continuation.h"
#include "ipmon/deferred.h"
#include "ipmon/execute.h"
#include "ipmon/file_map.h"
#include "ipmon/routing.h"
#include "ipmon/stream_writer.h"
#include "ipmon/turn.h"

namespace tandem::ipmon {
namespace {

using broker::Blocks;
using broker::Capture;
using broker::RecordType;
using broker::Route;

class Leader {
 public:
  Leader(const Context& context, Capture& call)
      : context_(context), call_(call), row_(*call.row), started_(ticks()), now_(started_) {
    header_.row = broker::index_of(row_);
    header_.time_ms = context.process.ticks.to_ms(started_);
  }

  Outcome run() {
    plan();
    context_.task.result = broker::kRestartAlways;
    if (context_.task.replays_order) CallOrder(context_, call_).before_enter();
    publish_enter();
    if (context_.task.replays_order) CallOrder(context_, call_).before_execution(header_.route);
    const int64_t result = execute();
    if (context_.task.replays_order) CallOrder(context_, call_).after_execution(result);
    context_.task.result = result;
    // If a signal has put the call off, it is made again in lockstep, where ghumvee decides
    // whether the signal interrupts it or comes first.
    const bool put_off = result == broker::kRestartAlways && header_.route < Route::Lockstep;
    pass_turn_if_due();
    const bool continues = was_woken() && !context_.signal_held() && was_cut_short(call_, result);
    const Outcome outcome{result, context_.signal_held() && !put_off, continues,
                          context_.process.ticks.to_ms(now_) - header_.time_ms};
    // A handler may never return, and a fatal signal has none.
    if (outcome.signal_follows) deferred_.release();
    publish_result(outcome);
    count();
    return outcome;
  }

  // The former leader's death may have cut the call short.
  Outcome conclude(const broker::RecordHeader& enter, int64_t result) {
    header_.route = enter.route;
    header_.kinds = enter.kinds;
    context_.task.result = result;
    turn_.take();
    if (result != broker::kRestartAlways) files_.update(call_, result);
    deferred_.release();
    const bool has_signal = context_.signal_held() && result != broker::kRestartAlways;
    const Outcome outcome{result, has_signal,
                          !has_signal && result > 0 && was_cut_short(call_, result)};
    publish_result(outcome);
    return outcome;
  }

 private:
  [[nodiscard]] bool was_woken() const {
    return __atomic_load_n(&context_.task.was_woken, __ATOMIC_RELAXED) != 0;
  }

  [[nodiscard]] ClockId file_map_lock() const {
    const bool has_no_descriptor =
        row_.call_class == broker::Class::Time || row_.call_class == broker::Class::Wait;
    return has_no_descriptor ? broker::clocks::kNone : broker::clocks::kFileMap;
  }

  void plan() {
    context_.task.was_woken = 0;
    writer_.bound_lead(header_.time_ms);
    if (!deferred_.empty() && deferred_.names_closed_fd(call_)) deferred_.release();
    const ClockHold hold(context_, file_map_lock());
    header_.route = choose_route(context_, files_, call_, header_.time_ms);
    header_.kinds = context_.note().kinds;
    if (header_.route == Route::Deferred) {
      promised_ = deferred_.promise(call_);
      if (promised_) return;
      header_.route = Route::Confirm;
    }

    blocks_ = row_.blocks;
    if (blocks_ == Blocks::ByDescriptor) {
      const bool matters =
          context_.domain.tasks.load(std::memory_order_relaxed) > 1 || !deferred_.empty();
      blocks_ = matters && files_.may_block(call_) ? Blocks::Always : Blocks::Rarely;
    }
    if (deferred_.empty()) return;
    looks_first_ = header_.route == Route::Relaxed && deferred_.can_outlast(call_, started_);
    if (!looks_first_ && (header_.route != Route::Relaxed || blocks_ == Blocks::Always ||
                          deferred_.must_precede(call_, started_))) {
      deferred_.release();
    }
  }

  void publish_enter() {
    uint64_t bytes = 0;
    call_.serialise([&bytes](const void*, size_t size) { bytes += size; });
    header_.type = RecordType::Enter;
    header_.value = static_cast<int64_t>(context_.note().site);
    writer_.begin(header_, bytes);
    call_.serialise([this](const void* data, size_t size) { writer_.put(data, size); });
    writer_.finish();
  }

  int64_t execute() {
    if (promised_) {
      deferred_.enqueue(call_, *promised_, started_);
      return *promised_;
    }
    const bool is_lockstep = header_.route >= Route::Lockstep;
    if (header_.route == Route::Confirm) writer_.await_followers(writer_.head());
    if (is_lockstep) writer_.urge_followers();
    const int64_t late_error = is_lockstep ? 0 : take_late_error();
    if (late_error != 0 && row_.effect != broker::Effect::Closes) return late_error;

    // Another task may be given the number before this one is back.
    if (context_.task.is_parallel && row_.effect != broker::Effect::None) {
      const ClockHold hold(context_, file_map_lock());
      files_.update(call_, -EBADF);
    }

    int64_t result = looks_first_ ? take_ready_events()
                     : is_lockstep
                         ? without_turn([this] { return context_.lockstep_call(call_.staged); })
                         : without_turn([this] { return execute_in_process(context_, call_); });
    if (deferred_.would_have_changed(call_, result) || (looks_first_ && result == 0)) {
      context_.task.result = result = broker::kRestartAlways;
      deferred_.release();
    }
    if (result == broker::kRestartAlways) return result;
    const ClockHold hold(context_, file_map_lock());
    if (row_.call_class == broker::Class::Open && !is_lockstep && result >= 0) {
      if (context_.task.is_parallel) files_.forget(result, result);
      FileEntry& entry = files_.classified(result);
      entry.is_read_only = true;
      if (entry.is_suspect) result = judged_by_ghumvee(result);
    }
    if (row_.args[1].kind == broker::Kind::EpollEvents) deferred_.note_events(call_, result);
    files_.update(call_, result);
    if (row_.call_class == broker::Class::Write || row_.call_class == broker::Class::Control) {
      deferred_.observe(call_, result);
    }
    return late_error != 0 ? late_error : result;
  }

  int64_t take_late_error() {
    const ClockHold hold(context_, file_map_lock());
    return deferred_.take_late_error(call_);
  }

  int64_t take_ready_events() {
    Arguments arguments = call_.staged;
    arguments[3] = 0;
    return context_.fast_call(row_, arguments);
  }

  int64_t judged_by_ghumvee(int64_t fd) {
    context_.request(broker::Request::Judge, fd);
    const auto result = static_cast<int64_t>(context_.task.request_value);
    if (result != fd) files_.forget(fd, fd);
    return result;
  }

  template <typename Call>
  int64_t without_turn(Call call) {
    // A task that is alone has nobody to make way for, until this very call makes one.
    const bool is_alone = context_.domain.tasks.load(std::memory_order_relaxed) == 1;
    if (!is_alone && blocks_ == Blocks::Always) {
      const bool yields = row_.number == SYS_sched_yield || row_.number == broker::kSpinYield;
      turn_.release(yields || turn_.slice_is_over(started_));
    } else if (!is_alone && blocks_ == Blocks::Rarely) {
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
    deferred_.release();
    turn_.release(true);
    turn_.take();
    now_ = ticks();
  }

  void publish_result(Outcome outcome) {
    broker::settle_outputs(call_, outcome.result);
    broker::make_outputs_portable(call_, context_.process.window);
    uint64_t bytes = 0;
    for (const broker::Output& output : call_.outputs)
      bytes += sizeof output.filled + output.filled;
    header_.type = RecordType::Result;
    header_.time_ms += outcome.took_ms;
    header_.flags = (outcome.signal_follows ? broker::kSignalFollows : 0) |
                    (outcome.continues ? broker::kCallContinues : 0);
    header_.value = broker::portable_result(row_, outcome.result, context_.process.window);
    writer_.begin(header_, bytes);
    for (const broker::Output& output : call_.outputs) {
      writer_.put(&output.filled, sizeof output.filled);
      writer_.put(output.data, output.filled);
    }
    writer_.finish();
    if (outcome.signal_follows) writer_.urge_followers();
  }

  // ghumvee counts the calls that it sees, since some of them never come back here.
  void count() const {
    broker::RowCounts& counts = context_.domain.counts[header_.row];
    const auto route = static_cast<size_t>(header_.route);
    if (header_.route < Route::Lockstep) ++counts.calls[route];
    if (context_.process.times_calls) counts.ticks[route] += ticks() - started_;
    counts.kinds |= header_.kinds;
  }

  const Context& context_;
  Capture& call_;
  const Row& row_;
  uint64_t started_;
  uint64_t now_;
  broker::RecordHeader header_;
  Blocks blocks_ = Blocks::Never;
  bool looks_first_ = false;
  std::optional<int64_t> promised_;
  Turn turn_{context_};
  FileMap files_{context_};
  StreamWriter writer_{context_};
  Deferred deferred_{context_, files_, writer_};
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

Outcome lead(const Context& context, Capture& call) { return Leader(context, call).run(); }

Outcome conclude(const Context& context, Capture& call, const broker::RecordHeader& enter,
                 int64_t result) {
  return Leader(context, call).conclude(enter, result);
}

void release_deferred(const Context& context) {
  FileMap files(context);
  StreamWriter writer(context);
  Deferred(context, files, writer).release();
}

}  // namespace tandem::ipmon

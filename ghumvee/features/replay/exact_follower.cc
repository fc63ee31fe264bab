#include "ghumvee/features/replay/exact_follower.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/tasks/signal_actions.h"
#include "ghumvee/features/replay/earlier_forms.h"
#include "ghumvee/features/replay/own_calls.h"
#include "ghumvee/features/replay/restore.h"
#include "ghumvee/formats/recording/call_text.h"

namespace tandem::replay {
namespace {

using broker::align_up;
using broker::kPageBytes;

// Nobody knows the instruction at which a task was preempted. It must get into its loop, but should
// not leave one that ends by itself, even on a faster machine.
Clock::duration way_to_preemption(Clock::duration recorded) {
  using namespace std::chrono_literals;
  return std::clamp<Clock::duration>(recorded / 2, 1ms, 1s);
}

}  // namespace

// Signals from outside are no part of the recording.
Halt ExactFollower::run() {
  while (thread().run(patience()) == Halt::Signal &&
         !tasks::is_fault(thread().tracee().signal_info())) {
    thread().drop_signal();
  }
  return thread().halt();
}

void ExactFollower::run_past_the_end() {
  if (may_run_) run();
}

bool ExactFollower::on_enter(const Record& record) {
  if (run() != Halt::Call) return false;
  thread().cut_count_as_in(record);
  const auto is_equal = [&](const lockstep::Captured& call) {
    return call->row == record.row && is_as_recorded(call.payload(), record);
  };
  is_in_step_ = is_equal(thread().capture()) || is_equal(thread().capture(true));
  // The table may describe more of a call by now than it did when it refused that call.
  was_refused_ = !is_in_step_ && record.route == broker::Route::Deny &&
                 std::string_view(record.row->name) == thread().row().name &&
                 thread().row().runs != broker::Runs::Never;
  // The record has the leader's form of bytes that may differ, so only its rerun can be held to
  // them.
  const bool is_excused = record.has(broker::kMayDiffer) && record.row == &thread().row() &&
                          !thread().twin().replica.leads();
  is_in_step_ = is_in_step_ || was_refused_ || is_excused;
  if (record.row->act == Act::EpollControl)
    entered_.assign(record.payload.begin(), record.payload.end());
  if (is_in_step_ && record.row->call_class == broker::Class::Open)
    last_opened_ = recording::path_in(recording::call_in(record));
  return is_in_step_;
}

bool ExactFollower::on_result(const Record& record, int64_t result) {
  if (!std::exchange(is_in_step_, false)) return false;
  const bool fits = record.row == thread().captured()->row && thread().take_outputs(record.payload);
  if (!fits && !was_refused_) return false;
  may_run_ = !record.has(broker::kSignalFollows);
  if (result != broker::kRestartAlways) {
    if (record.row->act == Act::ReturnFromSignal) {
      thread().call(SYS_rt_sigreturn, {});
      thread().tracee().keep_registers_of_call();
      thread().let_through();
      return true;
    }
    if (record.route < broker::Route::Lockstep) repeat(result);
  }
  broker::Capture& call = *thread().captured();
  if (const auto bytes = std::exchange(own_output_, std::nullopt);
      bytes && call.outputs.size() == 1) {
    std::copy_n(std::as_bytes(std::span(*bytes)).begin(),
                std::min<uint64_t>(bytes->size(), call.outputs[0].filled), call.outputs[0].data);
  }
  if (result == 0) note_epoll_cookie(entered_);
  result = thread().deliver_outputs(result);
  // IP-MON has made the call again by itself.
  if (broker::is_restart(result) && !record.has(broker::kSignalFollows)) return true;
  const bool is_address = record.row->call_class == broker::Class::Memory;
  thread().answer(is_address ? static_cast<int64_t>(thread().twin().local(result)) : result);
  return true;
}

// Only what changes the thread's own memory or signal handling runs. All else just gets its result.
void ExactFollower::repeat(int64_t result) {
  const broker::Row& row = thread().row();
  const uint64_t number = thread().number();
  Arguments arguments = thread().arguments();
  const uint64_t address = thread().twin().local(result);
  // These two may take effect and then fail.
  const bool has_worked = !broker::is_error(result);
  const bool has_partly_worked =
      (row.act == Act::Protect && result == -ENOMEM) ||
      (row.is(Trait::ThreadState) && row.call_class == broker::Class::Signal && result == -EFAULT);
  int64_t own_result = 0;
  if (!has_worked) {
    if (has_partly_worked) thread().call(number, arguments);
  } else if (row.act == Act::Map) {
    own_result = repeat_mmap(address);
  } else if (row.act == Act::SetHeapEnd) {
    own_result = repeat_brk(result);
  } else if (row.act == Act::Remap) {
    const uint64_t moves = MREMAP_MAYMOVE | MREMAP_FIXED;
    arguments[3] = address == arguments[0] ? arguments[3] & ~moves : arguments[3] | moves;
    arguments[4] = address;
    own_result = thread().call(number, arguments);
  } else if (sets_thread_word(row)) {
    thread().note_thread_word();
  } else if (row.act == Act::Unmap || row.act == Act::Protect || row.act == Act::AdviseOnMemory ||
             row.act == Act::ChangeWord ||
             (row.is(Trait::ThreadState) && row.act != Act::ReturnFromSignal)) {
    if (row.runs != broker::Runs::Never) thread().call(number, arguments);
  }
  space::require(thread().twin(), own_result, std::string("repeat ") + row.name);
}

int64_t ExactFollower::repeat_mmap(uint64_t address) {
  constexpr uint64_t kKept = MAP_TYPE | MAP_GROWSDOWN | MAP_STACK;
  Arguments arguments = thread().arguments();
  arguments[0] = address;
  arguments[3] = (arguments[3] & kKept) | MAP_FIXED | MAP_NORESERVE;
  if (const std::optional<uint32_t> slot = std::exchange(file_, std::nullopt)) {
    if (!last_opened_.empty())
      thread().sandbox().files.add_name(*slot, std::exchange(last_opened_, {}));
    return thread().map_file(*slot, arguments);
  }
  return thread().call(SYS_mmap,
                       {address, arguments[1], arguments[2], arguments[3] | MAP_ANONYMOUS});
}

int64_t ExactFollower::repeat_brk(uint64_t heap_end) {
  const space::Twin& twin = thread().twin();
  const uint64_t old_end = std::exchange(thread().memory().heap_end, heap_end);
  // With the kernel's layout the heap lies outside the window, and the first call tells where.
  if (broker::kPortableWindow.contains(old_end) != broker::kPortableWindow.contains(heap_end))
    return 0;
  const uint64_t old_top = twin.local(align_up(old_end, kPageBytes));
  const uint64_t top = twin.local(align_up(heap_end, kPageBytes));
  if (top == old_top) return 0;
  if (top < old_top) return thread().call(SYS_munmap, {top, old_top - top});
  return thread().call(SYS_mmap, {old_top, top - old_top, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED});
}

bool ExactFollower::on_fault(const recording::FaultNote& fault) {
  if (run() != Halt::Signal || thread().tracee().signal_info().si_signo != fault.signal ||
      thread().twin().portable(thread().tracee().registers().rip) != fault.instruction) {
    return false;
  }
  // Otherwise it stays at the fault, and its death is the next record.
  if (thread().catches(fault.signal)) thread().accept_signal(fault.signal);
  return true;
}

bool ExactFollower::on_other(const Record& record) {
  may_run_ = may_run_ || record.type == Type::Start || record.type == Type::Signal;
  switch (record.type) {
    case Type::Signal: thread().take_signal(image::load<siginfo_t>(record.payload, 0)); break;
    case Type::Fault: return on_fault(record.note<recording::FaultNote>());
    case Type::Preemption: return thread().run_to_preemption(way_to_preemption(time_taken()));
    case Type::Mapping: file_ = record.note<recording::MappingNote>().slot; break;
    case Type::Ran:
      if (is_in_step_) repeat(record.note<recording::RanNote>().result);
      break;
    case Type::Rewrite: apply_rewrite(thread(), record.note<recording::RewriteNote>()); break;
    case Type::OwnOutput:
      if (auto own = record.note<recording::OwnOutputNote>();
          own.replica == thread().twin().replica.index) {
        own_output_ = std::move(own.bytes);
      }
      break;
    default: break;
  }
  return true;
}

std::unique_ptr<Follower> ExactFollower::clone(const recording::CloneNote& child) {
  if (!is_in_step_ || thread().row().act != Act::Clone) return nullptr;
  auto born = std::make_unique<Thread>(thread(), child);
  return std::make_unique<ExactFollower>(std::move(born), least_patience());
}

}  // namespace tandem::replay

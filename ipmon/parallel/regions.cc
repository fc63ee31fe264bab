#include "ipmon/parallel/regions.h"

#include <linux/sched.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "broker/gate.h"
#include "broker/questions.h"
#include "ipmon/base/local_memory.h"
#include "ipmon/parallel/exclusive_run.h"
#include "ipmon/parallel/sections.h"
#include "ipmon/stream/stream_reader.h"

namespace tandem::ipmon {
namespace {

namespace clocks = broker::clocks;
using broker::OpenRegion;
using broker::Order;
using broker::RegionClocks;

constexpr size_t kInnerSlot = 2;
constexpr uint64_t kScramble = 0x9e37'79b9'7f4a'7c15;

// A region's own tag is that of its start. These are added for its later steps.
constexpr uint32_t kAfterCall = 1U << 8U;
constexpr uint32_t kAfterRegion = 2U << 8U;

// These regions touch only what their own clocks cover, so their atomic instructions need no more.
bool covers_its_atomics(Order order) {
  return (order >= Order::Acquire && order <= Order::Lock) || order == Order::Allocator ||
         order == Order::InnerLock;
}

// A function's stub has saved four registers. That of an atomic instruction is deeper still.
uint64_t stack_at_entry(const broker::Frame& frame) { return frame.rsp + 4 * sizeof(uint64_t); }

void order_atomics(bool is_needed) {
  asm volatile("movb %0, %%gs:%c1" : : "q"(is_needed), "i"(CELL_ORDERS_ATOMICS));
}

// Which `pause` counts as a call must not depend on spins outside the region.
void forget_spins() { asm volatile("movl $0, %%gs:%c0" : : "i"(CELL_SPINS)); }

}  // namespace

bool OrderedRegions::step() {
  const uint64_t operation = context_.task.frame.r10;
  if ((operation & ~uint64_t{ORDER_ENDS}) > static_cast<uint64_t>(Order::Atomic)) return true;
  const auto order = static_cast<Order>(operation & ~uint64_t{ORDER_ENDS});
  if (order == Order::ConfirmNext) {
    context_.task.modes |= broker::kConfirmsNext;
  } else if (!context_.task.replays_order) {
    return true;
  } else if ((operation & ORDER_ENDS) != 0) {
    end(order);
  } else {
    const uint64_t object = context_.task.frame.rdi;
    if (order == Order::Acquire) Sections(context_).enter(object);
    // For the next two steps a follower waits for a record, and one is sure to come only outside a
    // region.
    if (!is_in_one()) ExclusiveRun(context_).make_way();
    if (!is_in_one() && is_signal_due()) {
      if (order == Order::Acquire) Sections(context_).leave(object);
      return false;
    }
    const bool ends_elsewhere = order == Order::Annotated || order == Order::Retirement;
    begin(order, ends_elsewhere ? 0 : stack_at_entry(context_.task.frame));
  }
  return true;
}

// A signal had better wait for a call: the program may have just tested the flag that the handler
// sets, and be about to block. But a task may take locks for ever, and make no call.
bool OrderedRegions::is_signal_due() {
  constexpr uint32_t kPatienceInSteps = 256;
  if (!context_.process.leads) {
    const broker::RecordHeader& next = StreamReader(context_).upcoming();
    return next.type == broker::RecordType::Enter &&
           next.row == broker::index_of(broker::find_row(broker::kOrder, {}));
  }
  state_.steps_with_signal = context_.signal_held() ? state_.steps_with_signal + 1 : 0;
  return state_.steps_with_signal > kPatienceInSteps;
}

void OrderedRegions::begin(Order order, uint64_t stack) {
  const broker::Frame& frame = context_.task.frame;
  const broker::Window window = context_.process.window;
  if (stack != 0) drop_abandoned(stack + 1);
  if (state_.depth == state_.regions.size()) {
    if (order == Order::Annotated) ++state_.untracked;
    return;
  }
  const uint64_t detail = stack != 0 ? window.to_portable(frame.rbx) : 0;
  const auto tag = static_cast<uint32_t>(
      (window.to_portable(frame.rip) * kScramble + detail) * kScramble >> 32U);
  const RegionClocks needed = clocks_for(order);
  state_.regions[state_.depth++] = {stack, frame.rdi, tag, needed, order};
  forget_spins();
  go_on_in_innermost(0);
}

void OrderedRegions::end(Order order) {
  if (order == Order::Annotated && state_.untracked != 0) {
    --state_.untracked;
    return;
  }
  const uint64_t stack = order == Order::Annotated ? 0 : stack_at_entry(context_.task.frame);
  for (uint32_t depth = state_.depth; depth-- > 0;) {
    if (state_.regions[depth].order != order || state_.regions[depth].stack != stack) continue;
    const auto result = static_cast<int>(context_.task.frame.rbx);
    const bool has_failed = order == Order::Acquire && result != 0 && result != EOWNERDEAD;
    if (has_failed || order == Order::Release)
      Sections(context_).leave(state_.regions[depth].object);
    state_.depth = depth;
    return go_on_in_innermost(kAfterRegion);
  }
}

// An exception, a cancellation or a longjmp has left those that began below `stack`. One that is
// far away is on another stack, which a signal handler may have left for a while.
void OrderedRegions::drop_abandoned(uint64_t stack) {
  constexpr uint64_t kFar = 64 * broker::kKiB;
  while (state_.depth != 0 && stack - state_.regions[state_.depth - 1].stack - 1 < kFar) {
    --state_.depth;
  }
}

ClockId OrderedRegions::group_of(uint64_t address) const {
  return (context_.process.window.to_portable(address) * kScramble >> 32U) % clocks::kGroups;
}

// ghumvee marks a robust mutex when its owner ends, and holds the runtime's clock for that.
ClockId OrderedRegions::clock_of_mutex(uint64_t mutex) const {
  constexpr uint64_t kKindAt = 16;  // Part of the ABI, since static initialisers set it.
  constexpr uint32_t kRobust = 16;
  uint32_t kind = 0;
  LocalMemory(context_.process.window).read(mutex + kKindAt, &kind, sizeof kind);
  return (kind & kRobust) != 0 ? clocks::kRuntime : clocks::kOuter + group_of(mutex);
}

RegionClocks OrderedRegions::clocks_for(Order order) const {
  const uint64_t object = context_.task.frame.rdi;
  switch (order) {
    case Order::Acquire:
    case Order::Release:
    case Order::Mutex: return {clock_of_mutex(object)};
    case Order::Condition: {
      const ClockId condition = clocks::kOuter + group_of(object);
      const ClockId mutex = clock_of_mutex(context_.task.frame.rsi);
      if (condition == mutex) return {mutex};
      return {std::min(condition, mutex), std::max(condition, mutex)};
    }
    case Order::Allocator:
    case Order::Runtime:
    case Order::Retirement: return {clocks::kRuntime};
    case Order::InnerLock:
    case Order::Atomic: {
      RegionClocks needed = is_in_one() ? state_.regions[state_.depth - 1].clocks : RegionClocks{};
      needed[kInnerSlot] = clocks::kInner + group_of(object);
      return needed;
    }
    default: return {static_cast<ClockId>(clocks::kOuter + group_of(object))};
  }
}

void OrderedRegions::hold(const RegionClocks& needed, uint32_t tag) {
  Clocks all(context_);
  const bool keeps_outer = needed[0] == state_.needed[0] && needed[1] == state_.needed[1];
  if (keeps_outer && needed[kInnerSlot] == state_.needed[kInnerSlot]) return;
  const size_t first = keeps_outer ? kInnerSlot : 0;
  for (size_t slot = first; slot < needed.size(); ++slot) {
    const ClockId held = std::exchange(state_.held[slot], clocks::kNone);
    if (held != clocks::kNone) all.release(held);
  }
  state_.needed = needed;
  for (size_t slot = first; slot < needed.size(); ++slot) {
    if (needed[slot] != clocks::kNone) state_.held[slot] = all.take(needed[slot], tag + slot);
  }
}

void OrderedRegions::go_on_in_innermost(uint32_t tag) {
  const OpenRegion innermost = is_in_one() ? state_.regions[state_.depth - 1] : OpenRegion{};
  hold(innermost.clocks, innermost.tag + tag);
  order_atomics(!covers_its_atomics(innermost.order));
}

void OrderedRegions::before_call(const Row& row) {
  const broker::Frame& frame = context_.task.frame;
  // ghumvee finishes sigreturn, so nobody would take the clocks again. And a child must get the
  // heap as it is in all replicas.
  const bool forks = row.has(Role::CloneFlags) && (frame.rdi & (CLONE_VM | CLONE_VFORK)) == 0;
  if (row.act == Act::ReturnFromSignal || forks) return;
  drop_abandoned(frame.rsp);
  ExclusiveRun(context_).leave_program();
  // ghumvee changes words that others read when a task ends, and then releases this clock.
  const bool ends_a_task = ends_task(row) || signal_sent(row, frame.arguments()) == SIGKILL;
  hold({ends_a_task ? clocks::kRuntime : clocks::kNone}, clocks::kRuntime);
}

void OrderedRegions::after_call(bool signal_follows) {
  go_on_in_innermost(kAfterCall);
  if (signal_follows) order_atomics(true);  // The handler is no part of the region.
}

}  // namespace tandem::ipmon

// A task that spins until another acts, with no call and no `pause`, would keep the turn for ever.
// Its twins have gone round unequally often, so they must be brought to one state before they
// yield.
#include <algorithm>

#include "broker/heap_layout.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/front/monitor/stepper.h"
#include "ghumvee/front/monitor/watchdog.h"

namespace tandem::monitor {
namespace {

using tasks::Task;
using tasks::Twin;
using tracee::Registers;

constexpr std::array kRegisters{&Registers::rip, &Registers::rsp, &Registers::rax, &Registers::rbx,
                                &Registers::rcx, &Registers::rdx, &Registers::rsi, &Registers::rdi,
                                &Registers::rbp, &Registers::r8,  &Registers::r9,  &Registers::r10,
                                &Registers::r11, &Registers::r12, &Registers::r13, &Registers::r14,
                                &Registers::r15};

// No loop goes round so often while the others wait.
constexpr int64_t kMostRoundsApart = int64_t{1} << 36;

// The registers, and then the words of memory that a loop uses. Addresses are portable.
using State = std::vector<uint64_t>;

// A narrow variable in a follower's own heap has filler above it, where the leader's has zeros.
struct MemoryWord {
  MemoryWord(const Twin& twin, uint64_t portable) : address(twin.local_pointer(portable)) {
    namespace heap = broker::heap;
    value = twin.tracee.memory().load<uint64_t>(address);
    const uint64_t base = heap::base_in(twin.replica.window);
    if (twin.replica.window.has_own_heap == 0 || !heap::place_at(address - base)) return;
    const uint64_t byte = twin.tracee.memory().load<heap::Settings>(base + heap::kControl).filler;
    for (unsigned shift = 56; shift != 0 && value >> shift == byte; shift -= 8) {
      filler |= byte << shift;
      value &= ~filler;
    }
  }

  uint64_t address;
  uint64_t value = 0;
  uint64_t filler = 0;
};

State state_of(Twin& twin, const std::set<uint64_t>& memory = {}) {
  State state;
  for (const auto field : kRegisters) state.push_back(twin.tracee.registers().*field);
  for (const uint64_t address : memory) state.push_back(MemoryWord(twin, address).value);
  for (uint64_t& word : state) word = twin.portable_pointer(word);
  return state;
}

// Each round adds the same to each word of the state, which is 0 unless that word counts.
struct Loop {
  Footprint footprint;
  State state;
  State strides;
};

State changes(const State& from, State to) {
  std::ranges::transform(to, from, to.begin(), std::minus());
  return to;
}

// Once to get there, once to learn which memory the loop uses, and twice to see how that changes.
std::optional<Loop> measure(Stepper& stepper, Twin& twin, const std::function<bool()>& is_round) {
  Loop loop;
  if (!stepper.run_until(twin, is_round) || !stepper.run_until(twin, is_round, &loop.footprint))
    return std::nullopt;
  std::array<State, 3> states{state_of(twin, loop.footprint.memory)};
  for (State& state : std::span(states).subspan(1)) {
    Footprint again;
    if (!stepper.run_until(twin, is_round, &again) || again.memory != loop.footprint.memory)
      return std::nullopt;
    state = state_of(twin, loop.footprint.memory);
  }
  loop.state = states[2];
  loop.strides = changes(states[1], states[2]);
  return loop.strides == changes(states[0], states[1]) ? std::optional(loop) : std::nullopt;
}

// Whether the two are in one state but for the rounds that one of them is ahead.
bool differ_by_rounds(const Loop& first, const Loop& second) {
  if (first.strides != second.strides || first.footprint.memory != second.footprint.memory)
    return false;
  const State gaps = changes(first.state, second.state);
  const size_t counter =
      std::ranges::find_if(first.strides, std::identity()) - first.strides.begin();
  if (counter == gaps.size()) return first.state == second.state;
  const auto rounds = static_cast<__int128_t>(static_cast<int64_t>(gaps[counter])) /
                      static_cast<int64_t>(first.strides[counter]);
  return rounds > -kMostRoundsApart && rounds < kMostRoundsApart &&
         std::ranges::equal(gaps, first.strides, [rounds](uint64_t gap, uint64_t stride) {
           return gap == static_cast<uint64_t>(rounds) * stride;
         });
}

// The page round the top of the stack, with 0 for what the loop itself uses.
State outer_state(Twin& twin, uint64_t stack_pointer, const Footprint& loop) {
  constexpr uint64_t kRedZone = 128;
  const uint64_t start = broker::align_down(stack_pointer, sizeof(uint64_t)) - kRedZone;
  State words(broker::kPageBytes / sizeof(uint64_t));
  twin.tracee.memory().read(twin.local_pointer(start), words.data(), broker::kPageBytes);
  for (const uint64_t used : loop.memory) {
    if (used - start < broker::kPageBytes) words[(used - start) / sizeof(uint64_t)] = 0;
  }
  return words;
}

// Twins may be in different runs of one loop, and an outer loop most likely keeps its place on the
// stack. Words that are neither small nor addresses may be leftovers that differ anyway.
bool have_one_outer_state(Task& task, const Footprint& loop) {
  Twin& leader = task.leader();
  const auto meaning = [](const Twin& twin, uint64_t word) {
    const uint64_t portable = twin.portable_pointer(word);
    return word <= UINT32_MAX || broker::kPortableWindow.contains(portable) ? portable : 0;
  };
  const uint64_t stack_pointer = leader.portable_pointer(leader.tracee.registers().rsp);
  const State leaders = outer_state(leader, stack_pointer, loop);
  return std::ranges::all_of(task.followers(), [&](Twin* follower) {
    // An input is the same in all, even if it is an address in one of them.
    const auto agree = [&](uint64_t ours, uint64_t theirs) {
      return ours == theirs || meaning(leader, ours) == meaning(*follower, theirs);
    };
    return std::ranges::equal(leaders, outer_state(*follower, stack_pointer, loop), agree);
  });
}

// Only counters change, and each to a value that the twin's own rounds would give it.
void move_along(Twin& twin, const Loop& own, const State& wanted) {
  auto address = own.footprint.memory.begin();
  for (size_t at = 0; at < wanted.size(); ++at) {
    const uint64_t value = twin.local_pointer(wanted[at]);
    if (at < kRegisters.size()) {
      if (own.strides[at] != 0) twin.tracee.edit_registers().*kRegisters.at(at) = value;
      continue;
    }
    const MemoryWord word(twin, *address++);
    if (own.strides[at] != 0) twin.tracee.memory().store(word.address, value | word.filler);
  }
}

// Gives the leader's loop if all twins are then in one state.
std::optional<Loop> align(Stepper& stepper, Task& task,
                          const std::function<bool(Twin&)>& is_round) {
  std::vector<Loop> loops;
  for (Twin* twin : task.crew) {
    std::optional<Loop> loop = measure(stepper, *twin, [&] { return is_round(*twin); });
    if (!loop) return std::nullopt;
    loops.push_back(std::move(*loop));
    if (!differ_by_rounds(loops[0], loops.back())) return std::nullopt;
  }
  const bool counts = std::ranges::any_of(loops[0].strides, std::identity());
  if (counts && !have_one_outer_state(task, loops[0].footprint)) return std::nullopt;
  for (size_t at = 1; at < loops.size(); ++at)
    move_along(*task.crew[at], loops[at], loops[0].state);
  return loops[0];
}

// A round ends at the instruction where it began. With inner loops it may pass that several times,
// and then ends where all registers are as they were.
std::optional<Loop> align(Stepper& stepper, Task& task) {
  const uint64_t instruction = state_of(task.leader()).front();
  std::optional<Loop> loop = align(
      stepper, task, [instruction](Twin& twin) { return state_of(twin).front() == instruction; });
  if (loop || !stepper.holds_all()) return loop;
  const State registers = state_of(task.leader());
  return align(stepper, task, [&registers](Twin& twin) { return state_of(twin) == registers; });
}

// A task that was made to yield goes on where it was. Its twins must not land inside the new jump,
// nor at unlike places, from where they could pass the point unequally often.
bool can_return_from_yield(const Task& task, const image::YieldPoint& point) {
  std::set<uint64_t> places;
  for (const auto& [twin, registers] : task.before_yield)
    places.insert(twin->portable(registers.rip));
  if (places.size() != 1) return places.empty();
  return std::ranges::none_of(point.rewrite.patches, [&places](const image::Patch& patch) {
    return broker::Span{patch.address + 1, patch.bytes.size() - 1}.contains(*places.begin());
  });
}

bool add_yield_point(Stepper& stepper, Task& task, const Loop& loop) {
  space::AddressSpace& space = *task.process.space;
  if (space.has_own_layouts()) return false;
  const std::optional<image::YieldPoint> point =
      space.patcher.plan_yield_point(space.layout, loop.footprint.instructions);
  const auto allows = [&](const Task& other) { return can_return_from_yield(other, *point); };
  const auto gets_there = [&](Twin* twin) { return stepper.run_to(*twin, point->address); };
  if (!point || !std::ranges::all_of(task.process.tasks, allows) ||
      !std::ranges::all_of(task.crew, gets_there))
    return false;
  space.patcher.add_yield_point(task.crew, *point);
  return true;
}

// A loop that keeps to a few words gets nowhere by itself, unless it computes in registers.
struct ClosedLoop {
  Footprint footprint;
  State fixed_registers;  // With 0 for those that it changes.
};

std::optional<ClosedLoop> closed_loop_of(Stepper& stepper, Twin& twin) {
  ClosedLoop loop{{}, state_of(twin)};
  Footprint again;
  for (Footprint* footprint : {&loop.footprint, &again}) {
    int steps = 0;
    const auto is_over = [&] {
      std::ranges::transform(loop.fixed_registers, state_of(twin), loop.fixed_registers.begin(),
                             [](uint64_t before, uint64_t now) { return before == now ? now : 0; });
      return ++steps == Stepper::kLongestLoop;
    };
    if (!stepper.run_until(twin, is_over, footprint)) return std::nullopt;
  }
  return std::ranges::includes(loop.footprint.memory, again.memory) ? std::optional(loop)
                                                                    : std::nullopt;
}

// That does no harm if the twins are in the same run of the loop, and what it changes is not shown.
bool may_yield_anywhere(Stepper& stepper, Task& task, Urgency urgency) {
  if (urgency == Urgency::Low || !stepper.holds_all()) return false;
  std::vector<ClosedLoop> loops;
  for (Twin* twin : task.crew) {
    std::optional<ClosedLoop> loop = closed_loop_of(stepper, *twin);
    if (!loop) return false;
    loops.push_back(std::move(*loop));
  }
  const auto is_as_leaders = [&loops](const ClosedLoop& loop) {
    return loop.fixed_registers == loops[0].fixed_registers;
  };
  return urgency == Urgency::LastResort || (std::ranges::all_of(loops, is_as_leaders) &&
                                            have_one_outer_state(task, loops[0].footprint));
}

}  // namespace

bool is_in_closed_loop(tasks::World& world, Task& task) {
  Stepper stepper(world, task);
  const bool is_closed = stepper.pause_all() && may_yield_anywhere(stepper, task, Urgency::High);
  stepper.resume_all();
  return is_closed;
}

void interrupt_spinning(tasks::World& world, Task& task, Urgency urgency) {
  const tasks::Domain& domain = *task.process.domain;
  if (!task.before_yield.empty() || !domain.followers_have_reached(domain.head())) return;
  Stepper stepper(world, task);
  const std::optional<Loop> loop = stepper.pause_all() ? align(stepper, task) : std::nullopt;
  const bool yields_anyway = !loop && may_yield_anywhere(stepper, task, urgency);
  if (yields_anyway) {
    world.reporter.warning("inexact-yield",
                           "a thread that spins without `pause` was made to yield at another place "
                           "in each replica, which can cause a false alarm");
  }
  if (loop || yields_anyway) {
    world.tell(&tasks::Feature::on_untold_change,
               "a thread that spins without `pause` was made to yield");
    const bool yields_by_itself = loop && add_yield_point(stepper, task, *loop);
    if (!yields_by_itself && stepper.holds_all()) tasks::start_yield(task);
  }
  stepper.resume_all();
}

}  // namespace tandem::monitor

#include "ghumvee/features/heap/diagnosis.h"

#include "broker/call_table.h"
#include "broker/questions.h"
#include "ghumvee/core/lockstep/accounts.h"

namespace tandem::heap {
namespace {

using broker::Span;
using report::HeapError;
using report::Reason;
using tasks::Task;
using tasks::Twin;

FindHeapError described(const Twin& twin, const HeapView& heap, const Finding& finding) {
  HeapError error{finding.kind};
  if (!finding.block) return [error] { return error; };
  const auto sample = [&](uint64_t position) {
    tracee::Registers caller{};
    caller.rip = heap.site(position) - 1;
    return lockstep::sample_stack(twin, caller);
  };
  const auto first_line = [](const auto& find_frames) {
    const std::vector<report::Frame> frames = find_frames();
    return frames.empty() || frames.front().file.empty() ? "an unknown place" : frames.front().text;
  };
  return [=, block = *finding.block, allocation = sample(finding.block->record.allocated_at),
          release = sample(finding.block->record.freed_at)]() mutable {
    error.block = {block.record.size, first_line(allocation),
                   block.is_freed() ? first_line(release) : ""};
    return error;
  };
}

// Notes where a capture reads.
class WatchedMemory final : public broker::ProgramMemory {
 public:
  explicit WatchedMemory(const Twin& twin) : memory_(twin.tracee.memory()) {}

  size_t read(uint64_t address, void* to, size_t size) override {
    reads.push_back({address, size});
    return memory_.read(address, to, size);
  }
  size_t write(uint64_t /*address*/, const void* /*from*/, size_t /*size*/) override { return 0; }
  size_t writable(uint64_t /*address*/, size_t size) override { return size; }

  std::vector<Span> reads;

 private:
  tracee::RemoteMemory memory_;
};

class Diagnosis {
 public:
  Diagnosis(Task& task, Twin& twin, const report::Divergence& divergence)
      : task_(task), twin_(twin), heap_(twin), state_(task.state_in(twin)) {
    const auto own = std::ranges::find(divergence.accounts, static_cast<int>(twin.replica.index),
                                       &report::Account::replica);
    const report::Account& leaders = divergence.accounts.front();
    if (own == divergence.accounts.end() || own->row != leaders.row) return;
    payload_ = std::as_bytes(std::span(own->payload));
    const auto [ours, theirs] = std::ranges::mismatch(own->payload, leaders.payload);
    if (ours != own->payload.end() && theirs != leaders.payload.end())
      first_difference_ = ours - own->payload.begin();
  }

  [[nodiscard]] const HeapView& heap() const { return heap_; }

  // What proves a heap error.
  [[nodiscard]] std::optional<Finding> find_evidence() const {
    if (has_crashed()) {
      const auto address = reinterpret_cast<uint64_t>(twin_.tracee.signal_info().si_addr);
      const std::optional<FoundBlock> block = heap_.block_at(address);
      if (block && block->is_freed()) return Finding{Kind::UseAfterFree, block};
    }
    const bool sends_filler = first_difference_ &&
                              payload_[*first_difference_] == std::byte{heap_.filler()} &&
                              !differs_by_address();
    std::optional<Finding> unwritten;
    for (const Span buffer : sent_buffers()) {
      const std::optional<FoundBlock> block = block_behind(buffer);
      if (!block) continue;
      if (block->is_freed()) return Finding{Kind::UseAfterFree, block};
      if (buffer.start < block->start) return Finding{Kind::UnderRead, block};
      const uint64_t reach = buffer.end() - block->start;
      if (reach > block->record.usable) return Finding{Kind::OverRead, block};
      // The program may use the bytes between the two sizes, if it has asked.
      if (reach > block->record.size && sends_filler &&
          has_filler({block->start + block->record.size, 1}))
        return Finding{Kind::OverRead, block};
      if (sends_filler && !unwritten && has_filler(buffer))
        unwritten = {Kind::Uninitialised, block};
    }
    if (const std::optional<Finding> damage = heap_.find_damage()) return damage;
    if (sends_filler) return unwritten.value_or(Finding{Kind::Uninitialised});
    return has_crashed_on_filler() ? std::optional(by_freed_block(Kind::Uninitialised))
                                   : std::nullopt;
  }

  // A freed block that the task still points to may be one that it has used. It is no proof.
  [[nodiscard]] Finding by_freed_block(Kind kind) const {
    constexpr size_t kStackWords = 32;
    const tracee::Registers now = registers();
    std::vector<uint64_t> words = words_in(now);
    const auto stack = twin_.tracee.memory().load<std::array<uint64_t, kStackWords>>(now.rsp);
    words.insert(words.end(), stack.begin(), stack.end());
    for (const uint64_t word : words) {
      const std::optional<FoundBlock> block = heap_.block_at(word);
      if (block && block->is_freed()) return {kind, block};
    }
    return {kind};
  }

  [[nodiscard]] bool differs_by_address() const {
    constexpr size_t kReach = broker::kDecimal.size;
    if (!first_difference_) return false;
    const auto rest = payload_.subspan(*first_difference_ - std::min(*first_difference_, kReach));
    return broker::spells_address(rest.first(std::min(rest.size(), 2 * kReach)),
                                  twin_.replica.window);
  }

 private:
  [[nodiscard]] bool has_crashed() const {
    return task_.arrival_of(twin_) == tasks::Arrival::Fault;
  }

  [[nodiscard]] tracee::Registers registers() const {
    return has_crashed() ? twin_.tracee.registers() : lockstep::registers_in(state_.frame);
  }

  static std::vector<uint64_t> words_in(const tracee::Registers& all) {
    return {all.rax, all.rdi, all.rsi, all.rdx, all.rcx, all.rbx, all.rbp, all.r8,
            all.r9,  all.r10, all.r11, all.r12, all.r13, all.r14, all.r15};
  }

  // The low half may have had an offset added.
  [[nodiscard]] bool has_crashed_on_filler() const {
    const uint64_t upper_half = heap_.filler() * uint64_t{0x0101'0101};
    return has_crashed() && std::ranges::any_of(words_in(registers()), [&](uint64_t word) {
             return word >> 32U == upper_half;
           });
  }

  // The block that the program most likely meant to send.
  [[nodiscard]] std::optional<FoundBlock> block_behind(Span buffer) const {
    const std::optional<FoundBlock> first = heap_.block_at(buffer.start);
    const std::optional<FoundBlock> last = heap_.block_at(buffer.end() - 1);
    if (!first || !last) return first ? first : last;
    const bool ends_with_last = buffer.end() == last->start + last->record.size;
    const bool starts_in_first = buffer.start - first->start < first->record.size;
    return buffer.start != first->start && (ends_with_last || !starts_in_first) ? last : first;
  }

  [[nodiscard]] bool has_filler(Span span) const {
    std::vector<uint8_t> bytes(span.size);
    twin_.tracee.memory().read(span.start, bytes.data(), bytes.size());
    return std::ranges::count(bytes, heap_.filler()) != 0;
  }

  [[nodiscard]] std::vector<Span> sent_buffers() const {
    const broker::Arguments arguments = state_.frame.arguments();
    if (state_.busy == 0 || !holds_its_bytes(broker::find_row(state_.number, arguments))) return {};
    WatchedMemory memory(twin_);
    const lockstep::Captured call(memory, twin_.replica.window, state_.number, arguments);
    return memory.reads;
  }

  Task& task_;
  Twin& twin_;
  HeapView heap_;
  broker::TaskState state_;
  std::span<const std::byte> payload_;
  std::optional<size_t> first_difference_;
};

// That is the mark of an attack that knows one layout, which needs no heap error.
bool has_met_foreign_address(const tasks::World& world, Task& task) {
  return std::ranges::any_of(task.crew, [&](Twin* twin) {
    if (task.arrival_of(*twin) != tasks::Arrival::Fault) return false;
    const auto address = reinterpret_cast<uint64_t>(twin->tracee.signal_info().si_addr);
    return std::ranges::any_of(world.replicas, [&](const space::Replica& other) {
      return &other != &twin->replica && other.window.span().contains(address);
    });
  });
}

Twin* twin_to_search(const Task& task, tasks::Offenders offenders) {
  Twin* chosen = nullptr;
  for (Twin* twin : task.crew) {
    if (twin->replica.window.has_own_heap == 0) continue;
    if ((offenders & tasks::bit_of(*twin)) != 0) return twin;
    if (chosen == nullptr) chosen = twin;
  }
  return chosen;
}

}  // namespace

FindHeapError diagnose(const tasks::World& world, Task& task, const tasks::Parting& parting) {
  constexpr std::array kByProgram{Reason::Call, Reason::Arguments, Reason::Crash,
                                  Reason::SharedFile};
  Twin* twin = twin_to_search(task, parting.offenders);
  if (twin == nullptr || !parting.divergence ||
      std::ranges::count(kByProgram, parting.divergence->reason) == 0)
    return {};
  const Diagnosis diagnosis(task, *twin, *parting.divergence);
  if (const std::optional<Finding> evidence = diagnosis.find_evidence())
    return described(*twin, diagnosis.heap(), *evidence);

  // Without these, the replicas differ in nothing but their heaps and their addresses.
  const bool has_other_cause =
      diagnosis.differs_by_address() || has_met_foreign_address(world, task) ||
      task.process.space->consults || parting.divergence->may_be_race ||
      world.options.injection.fault != broker::Fault::None ||
      (parting.divergence->reason == Reason::Crash && !parting.cause.empty());
  if (has_other_cause) return {};
  return described(*twin, diagnosis.heap(), diagnosis.by_freed_block(Kind::Unknown));
}

FindHeapError describe_misuse(const Twin& twin, uint64_t pointer, uint64_t misuse) {
  constexpr std::array kKinds{Kind::DoubleFree, Kind::InvalidFree, Kind::Overflow, Kind::Underflow};
  const HeapView heap(twin);
  return described(
      twin, heap,
      {misuse < kKinds.size() ? kKinds.at(misuse) : Kind::Unknown, heap.block_at(pointer)});
}

}  // namespace tandem::heap

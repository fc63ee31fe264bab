#include "ghumvee/core/lockstep/stack_samples.h"

#include "broker/stack_notes.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

using broker::StackNotes;
using tasks::Twin;

constexpr uint64_t kSampledStackBytes = 256 << 10;
// Below the stack pointer lies what the latest calls have left.
constexpr uint64_t kSampledLeftoverBytes = 32 << 10;

FindFrames frames_in(const Twin& twin, const tracee::Registers& registers, uint64_t start,
                     std::vector<uint64_t> words, bool is_wild) {
  return [=, words = std::move(words), tid = raw(twin.tracee.tid()), maps = maps_of(twin)] {
    const auto read_word = [&](uint64_t address, uint64_t& word) {
      const uint64_t index = (address - start) / sizeof word;
      if (index < words.size()) word = words[index];
      return index < words.size();
    };
    return report::frames_of(tid, maps, registers, read_word, {}, is_wild);
  };
}

}  // namespace

tracee::Registers registers_in(const broker::Frame& frame) {
  tracee::Registers registers{};
  registers.rip = frame.rip;
  registers.rsp = frame.rsp;
  registers.rbp = frame.rbp;
  registers.rbx = frame.rbx;
  registers.r12 = frame.r12;
  registers.r13 = frame.r13;
  registers.r14 = frame.r14;
  registers.r15 = frame.r15;
  return registers;
}

std::string maps_of(const Twin& twin) try {
  return read_file(twin.tracee.proc_path("maps"));
} catch (const Error&) {
  return {};
}

FindFrames sample_stack(const Twin& twin, const tracee::Registers& registers, bool is_wild) {
  tracee::RemoteMemory memory = twin.tracee.memory();
  const uint64_t top = broker::align_down(registers.rsp, sizeof(uint64_t));
  uint64_t start = top;
  for (char byte = 0; is_wild && top - start < kSampledLeftoverBytes &&
                      memory.read(start - 1, &byte, sizeof byte) != 0;) {
    start = broker::align_down(start - 1, broker::kPageBytes);
  }
  std::vector<uint64_t> words(kSampledStackBytes / sizeof(uint64_t));
  const size_t bytes = broker::belongs_to_monitor(twin.replica.window, {start, kSampledStackBytes})
                           ? 0
                           : memory.read(start, words.data(), kSampledStackBytes);
  words.resize(bytes / sizeof(uint64_t));
  return frames_in(twin, registers, start, std::move(words), is_wild);
}

FindFrames noted_stack(const tasks::Task& task, const broker::RecordHeader& enter) {
  const Twin& leader = task.leader();
  tracee::RemoteMemory memory = leader.tracee.memory();
  const uint64_t notes = task.process.space->hidden.base(leader) + broker::hidden::kStackNotes;
  const size_t index = memory.load<uint8_t>(notes + offsetof(StackNotes, key_of_record) +
                                            StackNotes::place_of(enter.sequence, enter.task)) %
                       StackNotes::kCount;
  const auto key = memory.load<StackNotes::Key>(notes + index * sizeof(StackNotes::Key));
  tracee::Registers site{};
  site.rip = leader.local(enter.value);
  if (key.rip != site.rip || static_cast<int32_t>(enter.time_ms - key.copied_ms) < 0)
    return frames_in(leader, site, 0, {}, false);
  const auto copy = memory.load<StackNotes::Copy>(notes + offsetof(StackNotes, copies) +
                                                  index * sizeof(StackNotes::Copy));
  const size_t count = std::min(copy.bytes / sizeof(uint64_t), copy.words.size());
  return frames_in(leader, registers_in(copy.frame), copy.frame.rsp,
                   {copy.words.begin(), copy.words.begin() + count}, false);
}

}  // namespace tandem::lockstep

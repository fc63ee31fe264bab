#include "ipmon/lead/stack_note.h"

#include <algorithm>

#include "ipmon/base/local_memory.h"

namespace tandem::ipmon {
namespace {

using broker::StackNotes;

constexpr size_t kProbes = 8;

bool fits(const Context& context, StackNotes::Key& key) {
  const broker::Frame& frame = context.task.frame;
  if (key.rip != frame.rip || key.rsp != frame.rsp) return false;
  const uint64_t next_page = broker::align_up(frame.rsp + 1, broker::kPageBytes);
  for (size_t at = 0; at < key.caller_count; ++at) {
    uint64_t word = 0;
    const uint64_t address = frame.rsp + key.caller_at[at] * sizeof word;
    // The next page may lie past the end of a coroutine's stack, and be unmapped at any time.
    if (address + sizeof word <= next_page) [[likely]] {
      word = *reinterpret_cast<const uint64_t*>(address);
    } else if (LocalMemory(context.process.window).read(address, &word, sizeof word) == 0) {
      key.rsp = 0;  // That has cost a fault, which must not repeat.
    }
    if (word != key.callers[at]) return false;
  }
  return true;
}

// A read past the end would cost a fault. A coroutine's stack is known only to the end of its page.
uint64_t end_of_stack(const Context& context) {
  constexpr uint64_t kLargestStack = 64 * broker::kMiB;
  const uint64_t rsp = context.task.frame.rsp;
  for (const uint64_t top : {context.process.stack_top, context.task.stack_top}) {
    if (top - rsp < kLargestStack) return top;
  }
  return broker::align_up(rsp, broker::kPageBytes);
}

bool is_code(const StackNotes::Code& code, uint64_t word) {
  const std::span spans(code.spans.data(), std::min<size_t>(code.count, code.spans.size()));
  const auto next = std::ranges::upper_bound(spans, word, {}, &broker::Span::start);
  return next != spans.begin() && std::prev(next)->contains(word);
}

[[gnu::cold]] size_t copy_stack(const Context& context, StackNotes& notes, size_t first,
                                uint32_t now_ms) {
  const auto age_of = [&](size_t index) { return now_ms - notes.keys[index].used_ms; };
  size_t oldest = first;
  for (size_t probe = 1; probe < kProbes; ++probe) {
    const size_t index = (first + probe) % StackNotes::kCount;
    if (age_of(index) > age_of(oldest)) oldest = index;
  }
  const broker::Frame& frame = context.task.frame;
  StackNotes::Copy& copy = notes.copies[oldest];
  copy.frame = frame;
  copy.bytes = LocalMemory(context.process.window)
                   .read(frame.rsp, copy.words.data(),
                         std::min<uint64_t>(end_of_stack(context) - frame.rsp, sizeof copy.words));
  StackNotes::Key key{frame.rip, frame.rsp, now_ms, now_ms, 0, {}, {}};
  const size_t words = std::min<size_t>(copy.bytes / sizeof(uint64_t), UINT8_MAX);
  for (size_t at = 0; at < words && key.caller_count < key.callers.size(); ++at) {
    if (!is_code(notes.code, copy.words[at])) continue;
    key.caller_at[key.caller_count] = at;
    key.callers[key.caller_count++] = copy.words[at];
  }
  notes.keys[oldest] = key;
  return oldest;
}

}  // namespace

void note_stack(const Context& context, uint32_t now_ms) {
  StackNotes& notes = *context.hidden<StackNotes>(broker::hidden::kStackNotes);
  const broker::Frame& frame = context.task.frame;
  const size_t first = (frame.rip + 31 * frame.rsp) * 0x9e37'79b9'7f4a'7c15 >> 58U;
  size_t index = first;
  for (size_t probe = 1; !fits(context, notes.keys[index]); ++probe) {
    if (probe == kProbes) {
      index = copy_stack(context, notes, first, now_ms);
      break;
    }
    index = (first + probe) % StackNotes::kCount;
  }
  notes.keys[index].used_ms = now_ms;
  notes.key_of_record[StackNotes::place_of(context.domain.sequence, context.task.id)] = index;
}

}  // namespace tandem::ipmon

// A private copy of a file's executable segments. Addresses are the file's own, before loading.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ghumvee/platform/image/detour.h"
#include "ghumvee/platform/image/elf_file.h"
#include "ghumvee/platform/image/functions.h"

namespace tandem::image {

class Code {
 public:
  struct Segment {
    broker::Span span;
    uint64_t file_offset = 0;
  };

  // Empty if the segments are cut short or make no sense.
  static std::optional<Code> copy_from(const ElfFile& file);

  [[nodiscard]] broker::Span span() const { return span_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] size_t memory_bytes() const;

  // From `address` to the end of the code; none if it lies outside.
  [[nodiscard]] ByteView from(uint64_t address) const;

  [[nodiscard]] const Function* function_at(uint64_t address) const;

  // Addresses whose bytes could be the opcode of a hidden input. Many are parts of operands.
  [[nodiscard]] std::vector<uint64_t> possible_inputs() const;

  // Likewise for an atomic instruction or `syscall`.
  [[nodiscard]] std::vector<uint64_t> possible_atomics_and_calls() const;

  [[nodiscard]] std::vector<uint64_t> occurrences_of(uint64_t constant) const;
  // It must have two given bytes in a row.
  [[nodiscard]] std::vector<uint64_t> occurrences_of(const CodePattern& pattern) const;

  // Whether any bytes read as a jump or call with a 32-bit distance that leads to `address`.
  [[nodiscard]] bool is_possible_far_target(uint64_t address) const {
    return span_.contains(address) && far_targets_[address - span_.start];
  }

 private:
  void mark_far_targets();

  broker::Span span_;
  std::shared_ptr<uint8_t> bytes_;
  std::vector<Segment> segments_;
  std::vector<Function> functions_;
  std::vector<bool> far_targets_;
};

}  // namespace tandem::image

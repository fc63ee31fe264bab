// Lays out a core file: the header, the notes, memory as it comes, and last the table of segments.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ghumvee/formats/evidence/core_mappings.h"

namespace tandem::evidence {

class CoreWriter {
 public:
  // Throws an Error if not even the notes fit.
  CoreWriter(int fd, uint64_t limit, std::string_view notes);

  // For each mapping: `begin`, `add` for its pages in rising order, `end`. A page that is not added
  // reads as zeroes. False means that the file is full, and ends the mapping there.
  [[nodiscard]] bool begin(const CoreMapping& mapping);
  [[nodiscard]] bool add(uint64_t address, std::span<const std::byte> pages);
  void end();

  // Gives the size of the file.
  uint64_t finish();

 private:
  [[nodiscard]] bool has_room(uint64_t bytes, size_t segments) const;
  void start_segment(uint64_t address);
  void put(uint64_t offset, std::span<const std::byte> bytes) const;

  int fd_;
  uint64_t limit_;
  uint64_t end_ = 0;
  const CoreMapping* mapping_ = nullptr;
  std::vector<Elf64_Phdr> segments_;
};

}  // namespace tandem::evidence

// A replica's memory through procfs, which ignores protections, so that code need not be writable.
#pragma once

#include "ghumvee/core/space/crew.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/image/code_file.h"

namespace tandem::space {

// Addresses are the replica's own.
class CodeMemory {
 public:
  explicit CodeMemory(Twin& twin);
  // Null if ghumvee is short of descriptors.
  static std::optional<CodeMemory> try_open(Twin& twin);

  // Zeros where nothing is mapped.
  [[nodiscard]] image::Bytes read(broker::Span span) const;
  void write(uint64_t address, const image::Bytes& bytes);
  // Unlike the others, this takes portable addresses.
  void apply(const image::Rewrite& rewrite, uint64_t stub);

 private:
  CodeMemory(Twin& twin, UniqueFd memory) : twin_(twin), memory_(std::move(memory)) {}

  Twin& twin_;
  UniqueFd memory_;
};

}  // namespace tandem::space

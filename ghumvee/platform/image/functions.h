// Where functions begin and end, which is where decoding can safely start.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "broker/window.h"
#include "ghumvee/platform/image/elf_file.h"

namespace tandem::image {

struct Function {
  broker::Span span;
  bool has_landing_pads = false;
};

// Those inside `code`, from unwind tables, Go's table and symbols. They are sorted and disjoint.
std::vector<Function> find_functions(const ElfFile& file, broker::Span code);

const Function* function_at(std::span<const Function> functions, uint64_t address);

}  // namespace tandem::image

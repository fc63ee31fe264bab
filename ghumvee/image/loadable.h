// IP-MON's own ELF image, made ready to run at an address.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ghumvee/image/code_file.h"

namespace tandem::image {

// The segments of a static position-independent image as they lie in memory at `base`, in whole
// pages, with its relative relocations applied.
Bytes flatten(std::span<const uint8_t> elf, uint64_t base);

// Where a symbol lies in the flattened image. Throws if there is none.
uint64_t symbol_offset(std::span<const uint8_t> elf, std::string_view name);

}  // namespace tandem::image

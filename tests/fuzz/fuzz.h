// What the libFuzzer targets share.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <stdexcept>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::fuzz {

// Each target defines this. An exception that escapes is a finding.
void try_input(std::span<const uint8_t> input);

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

inline UniqueFd file_with(std::span<const uint8_t> content) {
  UniqueFd file(memfd_create("input", MFD_CLOEXEC));
  require(write(file.get(), content.data(), content.size()) == std::ssize(content),
          "the input can be stored");
  return file;
}

}  // namespace tandem::fuzz

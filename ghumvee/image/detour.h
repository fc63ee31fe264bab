// Library functions that are replaced in every replica because they seed from an address.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tandem::image {

enum class Replacement : uint8_t {
  RandomBytes,  // Fills a buffer from the replicated getrandom.
  TempName,     // glibc's common core of the mkstemp family, which `symbol` ends by jumping to.
};

struct Detour {
  std::string symbol;
  Replacement replacement = Replacement::RandomBytes;
  // For RandomBytes: the positions of two arguments, and what the function returns.
  int buffer_arg = 0;
  int length_arg = 1;
  int returns = 1;
};

// Those that every run has. A config can add more.
std::vector<Detour> default_detours();

}  // namespace tandem::image

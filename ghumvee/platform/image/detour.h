// Library functions that are replaced in every replica because they seed from an address.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tandem::image {

enum class Replacement : uint8_t {
  RandomBytes,  // Fills a buffer from the replicated getrandom.
  // Gives the core of the mkstemp family a random seed. It is found by its code and not by
  // `symbol`, because it has no name in libc, and static programs and gnulib have their own copies.
  TempName,
  HashedAddresses,  // `symbol` is Lua's lua_newstate.
  SelfSeeds,        // `symbol` marks a shared library as jemalloc.
};

struct Detour {
  std::string symbol;
  Replacement replacement = Replacement::RandomBytes;
  // For RandomBytes: the positions of two arguments, and what the function returns.
  int buffer_arg = 0;
  int length_arg = 1;
  int returns = 1;
  bool length_is_size_t = false;  // Else an int, whose register may hold junk in its upper half.
};

// Those that every run has. A config can add more.
std::vector<Detour> default_detours();

}  // namespace tandem::image

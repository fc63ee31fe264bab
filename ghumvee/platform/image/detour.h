// Code that is replaced in every replica because it seeds from an address.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tandem::image {

enum class Replacement : uint8_t {
  RandomBytes,  // Fills a buffer from the replicated getrandom, and returns.
  // Gives the core of the mkstemp family a random seed. It is found by its code and not by
  // `symbol`, because it has no name in libc, and static programs and gnulib have their own copies.
  TempName,
  RandomInput,      // Fills a buffer likewise, and then lets the function run.
  NarrowArgument,   // An argument that holds an address is cut to 32 bits.
  NarrowMove,       // The first instruction moves an address, and is made to move 32 bits of it.
  HashedAddresses,  // It gives the length of the addresses that Lua hashes.
  SelfSeeds,        // It marks a shared library as jemalloc.
};

// A byte of code, or null for any byte.
using CodePattern = std::vector<std::optional<uint8_t>>;

// It applies to a function with this name, or else to each stretch of code that fits the pattern.
struct Detour {
  std::string symbol;
  CodePattern code{};
  Replacement replacement = Replacement::RandomBytes;
  // For those that fill a buffer: the positions of two arguments, and what the function returns.
  int buffer_arg = 0;
  int length_arg = 1;
  int returns = 1;
  bool length_is_size_t = false;  // Else an int, whose register may hold junk in its upper half.
  int narrowed_arg = 0;
};

}  // namespace tandem::image

// The words that the files of this folder add to those of broker/argument.h.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <ctime>

#include "broker/row.h"

// A constant and its spelling, as two arguments.
#define NAMED(constant) constant, #constant

namespace tandem::broker::calls {

using namespace args;
using enum Blocks;
using enum Class;
using enum Effect;
using enum Trait;

using Args = std::array<Arg, kMaxArgs>;

constexpr Row call(uint32_t number, const char* name, Class call_class, Args arguments = {},
                   Blocks blocks = Rarely) {
  const bool prefixed = name[0] == 'S';  // NAMED(SYS_read) names the call "read".
  Row row{.number = number,
          .name = prefixed ? name + sizeof "SYS_" - 1 : name,
          .call_class = call_class,
          .args = arguments,
          .blocks = blocks};
  row.positions.fill(kNoArg);
  for (size_t position = kMaxArgs; position-- > 0;)
    row.positions[static_cast<size_t>(arguments[position].role)] = position;
  row.arg_count = std::bit_width(row.positions_of(Kind::None).word ^ ((1U << kMaxArgs) - 1));
  row.descriptors = row.positions_of(Kind::Fd).word;
  return row;
}

constexpr Row refuse(uint32_t number, const char* name, Class call_class, int error,
                     const char* reason) {
  return call(number, name, call_class).refused(error, reason);
}

// Names the last row of a call, which applies when no other does.
constexpr Row otherwise(const char* operation, Row row) {
  row.operation = operation;
  return row;
}

constexpr Arg signal_number() { return integer(Format::Signal); }
constexpr Arg offset() { return value().as(Role::Offset); }
constexpr Arg descriptor_flags() { return flags().as(Role::DescriptorFlags); }
// The kernel does not count it down when a signal interrupts the call.
constexpr Arg duration() { return in<timespec>().as(Role::Timeout); }

// A structure of which only the size matters.
template <size_t Size>
using Opaque = std::array<char, Size>;

// Reasons that several topics share.
inline constexpr const char* kNestedPointers = "its argument holds further pointers";
inline constexpr const char* kUnknownSize = "no argument gives the size of its buffer";
inline constexpr const char* kUnknownOperation = "the table does not describe this operation";
inline constexpr const char* kObsolete = "obsolete, or never implemented";
inline constexpr const char* kHasOlderForm = "programs fall back to an older call";

}  // namespace tandem::broker::calls

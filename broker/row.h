// One row of the call table: all that the monitors know about a call, or one operation of it.
#pragma once

#include <array>
#include <cstdint>

#include "broker/act.h"
#include "broker/argument.h"
#include "broker/bits.h"

namespace tandem::broker {

inline constexpr size_t kMaxArgs = 6;
using Arguments = std::array<uint64_t, kMaxArgs>;

// What policies route by. From Filesystem on, a class is sensitive: lockstep or deny, always.
enum class Class : uint8_t {
  Time,         // Reads a clock.
  Info,         // Asks about the process or the system.
  Wait,         // Sleeps, yields, or uses a futex.
  Random,       // Draws random bytes.
  Timer,        // Reads or sets a timer.
  Advice,       // Hints about memory or files.
  Lookup,       // Reads file metadata or moves an offset.
  Read,         // Takes bytes from a descriptor.
  Write,        // Puts bytes into a descriptor.
  Sync,         // Flushes to storage.
  Poll,         // Waits for descriptors.
  Query,        // Reads a descriptor's settings.
  Control,      // Changes a descriptor's settings.
  Open,         // Opens without being able to create or write.
  Accept,       // Takes a connection.
  Close,        // Closes one descriptor.
  Descriptor,   // Makes or copies a descriptor that is no file.
  Network,      // Binds, listens or connects.
  Filesystem,   // Can create, change or remove a file.
  Process,      // Makes, changes, waits for or ends a process or thread.
  Signal,       // Sends signals or changes how they are handled.
  Credentials,  // Changes identity, capabilities or limits.
  Memory,       // Changes the address space.
  System,       // Administers the machine.
};
inline constexpr size_t kClassCount = static_cast<size_t>(Class::System) + 1;

constexpr bool is_sensitive(Class call_class) { return call_class >= Class::Filesystem; }

// A call of these classes sends something, or changes what a descriptor is or does. Unless a policy
// relaxes it, no replica can make it by itself.
constexpr bool has_effect(Class call_class) {
  return call_class == Class::Write || call_class == Class::Control || call_class >= Class::Close;
}

// Who executes a call.
enum class Runs : uint8_t {
  Leader,      // Followers get its results.
  Everywhere,  // Each replica; all get the leader's return value.
  Handler,     // Hand-written code in ghumvee, because it changes the process itself.
  Never,       // Refused on purpose.
};

// Decides what happens to the turn while the leader is in the call.
enum class Blocks : uint8_t {
  Never,         // The turn is kept.
  Rarely,        // The turn is kept, but a waiting task takes it if the call drags on.
  ByDescriptor,  // As Always for a blocking pipe, socket or device, otherwise as Rarely.
  Always,        // The turn is given up.
};

// What a call does to the file map.
enum class Effect : uint8_t {
  None,
  Closes,        // Its first argument.
  ClosesRange,   // From its first argument to its second.
  Replaces,      // Its second argument.
  ChangesFlags,  // Of its first argument, O_NONBLOCK among them.
  MakesSocket,   // Its result.
};

// Which of the courier's calls stands in for a call; see broker/parcel.h.
enum class Carried : uint8_t {
  No,
  Write,
  WriteAt,
  SendTo,
  SendMessage,
  SendFile,
  SetOption,
  Shutdown,
  Close,
  Socket,
  Connect,
};

// Picks one operation of a call such as fcntl. Only the low 32 bits of an argument count.
struct Selector {
  uint8_t arg = kNoArg;
  uint32_t mask = 0;
  uint32_t value = 0;

  [[nodiscard]] constexpr bool matches(const Arguments& arguments) const {
    return arg == kNoArg || (arguments[arg] & mask) == value;
  }
};

struct Row {
  uint32_t number = 0;
  const char* name = "";
  Class call_class = Class::System;
  std::array<Arg, kMaxArgs> args{};
  Runs runs = Runs::Leader;
  Blocks blocks = Blocks::Rarely;
  Effect effect = Effect::None;
  Carried carried = Carried::No;
  Act act = Act::Other;
  uint16_t traits = 0;
  std::array<uint8_t, kRoleCount> positions{};  // Of the first argument in each role, or kNoArg.
  uint8_t arg_count = 0;                        // Up to the last one that the call uses.
  uint8_t descriptors = 0;                      // One bit for each argument that is one.
  std::array<Selector, 2> selectors{};
  const char* operation = "";  // What the selectors pick, as policies name it.
  int error = 0;               // The errno of a refusal.
  const char* note = "";       // The reason for a refusal, or a caveat.

  [[nodiscard]] constexpr bool is(Trait trait) const {
    return (traits & static_cast<uint16_t>(trait)) != 0;
  }
  [[nodiscard]] constexpr uint8_t position_of(Role role) const {
    return positions[static_cast<size_t>(role)];
  }
  [[nodiscard]] constexpr bool has(Role role) const { return position_of(role) != kNoArg; }
  [[nodiscard]] constexpr Bits positions_of(Kind kind) const {
    Bits found;
    for (size_t at = 0; at < kMaxArgs; ++at) found.word |= args[at].kind == kind ? 1U << at : 0;
    return found;
  }
  // The argument in this role, or 0 if the call has none.
  [[nodiscard]] constexpr uint64_t word(Role role, const Arguments& arguments) const {
    return has(role) ? arguments[position_of(role)] : 0;
  }

  [[nodiscard]] constexpr Row everywhere() const { return run_by(Runs::Everywhere); }
  [[nodiscard]] constexpr Row handled_as(Act what) const {
    return run_by(Runs::Handler).with(what);
  }
  [[nodiscard]] constexpr Row refused(int errno_value, const char* reason) const {
    return changed(run_by(Runs::Never).noting(reason), &Row::error, errno_value);
  }
  [[nodiscard]] constexpr Row blocking(Blocks how = Blocks::Always) const {
    return changed(*this, &Row::blocks, how);
  }
  [[nodiscard]] constexpr Row with(Effect what) const { return changed(*this, &Row::effect, what); }
  [[nodiscard]] constexpr Row with(Act what) const { return changed(*this, &Row::act, what); }
  [[nodiscard]] constexpr Row with(Trait trait) const {
    return changed(*this, &Row::traits, traits | static_cast<uint16_t>(trait));
  }
  [[nodiscard]] constexpr Row carried_as(Carried how) const {
    return changed(*this, &Row::carried, how);
  }
  // Of the rows of one call, the first whose selectors match applies.
  [[nodiscard]] constexpr Row when(uint8_t arg, uint32_t value, const char* operation_name,
                                   uint32_t mask = ~0U) const {
    Row row = *this;
    row.selectors[selectors[0].arg == kNoArg ? 0 : 1] = {arg, mask, value};
    row.operation = operation_name;
    return row;
  }
  [[nodiscard]] constexpr Row noting(const char* text) const {
    return changed(*this, &Row::note, text);
  }

 private:
  [[nodiscard]] constexpr Row run_by(Runs who) const {
    return changed(blocking(Blocks::Never), &Row::runs, who);
  }
};

constexpr bool is_kernels(const Row& row) { return row.act < Act::ReadTimestamp; }

}  // namespace tandem::broker

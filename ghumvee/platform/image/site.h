// One change to a file's code, in the file's own addresses.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "broker/heap_layout.h"
#include "broker/order.h"
#include "broker/window.h"
#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/code_file.h"
#include "ghumvee/platform/image/detour.h"
#include "ghumvee/platform/image/instruction.h"

namespace tandem::image {

// A function of an allocator, and the address of that allocator's malloc_usable_size.
struct AllocatorEntry {
  broker::heap::Function function;
  uint64_t usable_size;
};

struct Site {
  // The bytes that are overwritten: by a jump to the stub if it fits, else by a short jump to
  // `hop` if there is one, else by a trap.
  broker::Span window;
  // Unused padding nearby, which gets the jump to the stub.
  std::optional<uint64_t> hop;

  // What the stub does: the instructions of the window, and then the `syscall` that follows it, if
  // that is the site's purpose. Or else the work of a whole function.
  std::vector<Instruction> instructions;
  std::optional<Detour> detour;
  bool yields = false;  // The stub starts as that of a `pause` instruction does.
  // The window starts a function, which is to run as a region of this kind.
  std::optional<broker::Order> order;
  std::optional<AllocatorEntry> allocator;  // Or one that a follower's own allocator takes over.
  bool removes_gadget = false;              // True if that is its only purpose.
  // If this is set, there is no stub: the window is one byte, which gets this value.
  std::optional<uint8_t> new_byte;

  [[nodiscard]] bool starts_function() const { return order || allocator; }
  [[nodiscard]] bool has_room() const { return window.size >= kJumpBytes; }
};

inline Site site_of(const Instruction& instruction) {
  Site site;
  site.window = {instruction.address, instruction.size};
  site.instructions = {instruction};
  return site;
}

// `bias` is added to the file's addresses. The stubs of `rewrite` start at `stub_address`.
void add_site(Rewrite& rewrite, const Site& site, const Code& code, uint64_t bias,
              uint64_t stub_address);

}  // namespace tandem::image

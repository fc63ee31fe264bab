// Key gadgets: bytes that would open the protection key if control jumped to them, whether or not a
// compiler meant them as an instruction. They read as `wrpkru` or `xrstor`.
#pragma once

#include <cstdint>
#include <vector>

#include "ghumvee/platform/image/bytes.h"

namespace tandem::image {

inline constexpr size_t kGadgetBytes = 3;
// How many bytes from its start decide whether something is a gadget.
inline constexpr size_t kGadgetContextBytes = 16;

// Their offsets, in order. An `xrstor` with the check of our stubs after it is none.
std::vector<size_t> find_gadgets(ByteView bytes);

inline bool has_gadget(ByteView bytes) { return !find_gadgets(bytes).empty(); }

// Whether more bytes could complete one.
bool ends_in_part_of_gadget(ByteView bytes);

// What takes the place of a `wrpkru`: ud2, int3.
inline Bytes faulting_instruction() { return {0x0f, 0x0b, 0xcc}; }

// For code that has no tables: whether decoding from its start arrives at a `wrpkru` at `offset`.
bool leads_to_wrpkru(ByteView code, size_t offset);

}  // namespace tandem::image

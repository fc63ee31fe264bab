// What is done to memory that has become executable, before the program runs again.
#pragma once

#include "ghumvee/core/space/address_space.h"

namespace tandem::space {

// Both return how many key gadgets remain, which is 0 if the key is not guarded.

// For a region that has just been mapped from its file.
size_t admit_mapped_code(const Crew& crew, AddressSpace& space, const Region& region,
                         uint64_t protection);

// For memory that the program may have written. What still equals its file is treated like mapped
// code. In the rest nothing tells code from data, so only an evident `wrpkru` is changed.
size_t admit_code(const Crew& crew, AddressSpace& space, Span span, image::CodeFiles& code_files);

}  // namespace tandem::space

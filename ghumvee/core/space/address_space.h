#pragma once

#include <map>
#include <vector>

#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/core/space/layout.h"
#include "ghumvee/core/space/patcher.h"

namespace tandem::space {

// What ghumvee knows about one address space of the program. A fork copies it.
struct AddressSpace {
  void forget(Span span) {
    layout.regions.remove(span);
    patcher.forget(span);
  }

  [[nodiscard]] bool has_own_layouts() const { return !own.empty(); }
  // The address space whose layout and patcher describe the twin.
  AddressSpace& of(const Twin& twin) {
    return has_own_layouts() ? own.at(twin.replica.index) : *this;
  }
  // The twin's own address for what the leader has called `portable` in a call.
  uint64_t counterpart_in(const Twin& twin, uint64_t portable) {
    const auto found = of(twin).counterparts.find(portable);
    return twin.local_pointer(found == of(twin).counterparts.end() ? portable : found->second);
  }
  // Whether a portable word is an address, and not a number.
  [[nodiscard]] bool has_address(uint64_t word) const {
    return word >= broker::kWindowBytes || layout.regions.find(word) != nullptr;
  }

  Layout layout;
  Patcher patcher;
  HiddenRegion hidden;
  uint64_t vdso = 0;                         // The program's, if it has one.
  std::vector<image::Rewrite> new_rewrites;  // Until a feature has taken them.
  bool guards_key = false;                   // By removing key gadgets from the code.
  uint64_t new_mapping_flags = 0;            // MAP_LOCKED, after an mlockall for the future.
  bool consults = false;                     // See broker/consultation.h.

  // If the replicas are unlike builds, each has its own address space here. Only in those are
  // `loader` and `counterparts` set.
  std::vector<AddressSpace> own;
  Span loader;
  std::map<uint64_t, uint64_t> counterparts;
};

// What is done to memory that has become executable, before the program runs again.
// Both return how many key gadgets remain, which is 0 if the key is not guarded.

// For a region that has just been mapped from its file.
size_t admit_mapped_code(const Crew& crew, AddressSpace& space, const Region& region,
                         uint64_t protection);

// For memory that the program may have written. What still equals its file is treated like mapped
// code. In the rest nothing tells code from data, so only an evident `wrpkru` is changed.
size_t admit_code(const Crew& crew, AddressSpace& space, Span span, image::CodeFiles& code_files);

}  // namespace tandem::space

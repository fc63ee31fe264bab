// What the calls that change the address space share.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

inline space::Span pages(uint64_t start, uint64_t bytes) {
  return {start, broker::align_up(bytes, broker::kPageBytes)};
}

// As the arguments of mmap, with a portable address.
struct MapRequest {
  space::Span span;
  uint64_t protection = 0;
  uint64_t flags = 0;
  uint64_t offset = 0;
};
MapRequest map_request_of(const AgreedCall& call);

// Maps a file of each twin's own, as memory that only its replica shares. The region keeps `held`.
Co<int64_t> map_own_files(AgreedCall& call, MapRequest request, const space::Loan& files,
                          std::shared_ptr<void> held);

// Returns the leader's result as a portable address.
Co<int64_t> change_all(AgreedCall& call, uint64_t number,
                       std::function<Arguments(Twin&)> arguments);

// Both of these say so in an event when the answer is yes.
bool refuses_shared_file(AgreedCall& call, std::string_view name);
bool refuses_code_at(AgreedCall& call, uint64_t address);

void check_for_writable_code(AgreedCall& call, space::Span span, uint64_t protection);
void warn_if_common(AgreedCall& call, uint64_t address, bool is_executable);

}  // namespace tandem::lockstep

// Mapping the copies of some shared memory into a process.
#pragma once

#include "ghumvee/core/lockstep/memory_calls.h"
#include "ghumvee/features/sharing/copies.h"

namespace tandem::sharing {

// What each region that maps the copies holds, so that it ends with the last of them.
struct Attachment {
  std::shared_ptr<Copies> copies;
  std::function<void()> on_last_unmapping;
  int mappings_under_way = 0;

  Attachment(std::shared_ptr<Copies> mapped, std::function<void()> on_end)
      : copies(std::move(mapped)), on_last_unmapping(std::move(on_end)) {}
  ~Attachment() { on_last_unmapping(); }
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
};

// The processes that have it mapped. They can exist with no domain to join: one may be about to
// have the memory, or the followers of a dying one may still be writing to it.
struct Holders {
  bool exist = false;
  std::shared_ptr<tasks::Domain> domain = nullptr;
};

Holders holders_of(const tasks::World& world, const Attachment* attachment);

// The process first joins their domain. Unless `may_write`, the mapping can never be made writable.
// A leader without a copy maps the call's own descriptor.
loop::Co<int64_t> attach(lockstep::AgreedCall& call, std::shared_ptr<Attachment> attachment,
                         lockstep::MapRequest request, bool may_write);

}  // namespace tandem::sharing

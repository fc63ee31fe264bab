// The threads that stand for one task of the program: one in each replica.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ghumvee/core/space/replica.h"
#include "ghumvee/platform/tracee/tracee.h"

namespace tandem::space {

using broker::Arguments;

struct Twin {
  const Replica& replica;
  tracee::RealPid process;
  tracee::Tracee tracee;

  [[nodiscard]] uint64_t local(uint64_t portable) const {
    return replica.window.to_local(portable);
  }
  [[nodiscard]] uint64_t portable(uint64_t local) const {
    return replica.window.to_portable(local);
  }
  // The same for a pointer of the program's, which may lead into a heap of this replica's own.
  [[nodiscard]] uint64_t local_pointer(uint64_t portable) const;
  [[nodiscard]] uint64_t portable_pointer(uint64_t local) const;
};

// The leader is first.
using Crew = std::vector<Twin*>;

// Housekeeping that must succeed: throws "cannot <purpose>" unless the twin has died.
void require(Twin& twin, int64_t result, std::string_view purpose);

// Makes a call that cannot block in all of the crew at once, and requires it to succeed.
void call_in_all(const Crew& crew, uint64_t number, std::string_view purpose,
                 const std::function<Arguments(Twin&)>& arguments);

}  // namespace tandem::space

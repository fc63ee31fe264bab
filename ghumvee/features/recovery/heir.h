// A stopped thread of the replica that takes over, through which ghumvee sets up its process.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include "ghumvee/core/space/crew.h"

namespace tandem::recovery {

class Heir {
 public:
  // The page is an ordinary one, since the thread may have stopped with the key closed.
  explicit Heir(space::Twin& thread)
      : twin(thread),
        page(require(SYS_mmap,
                     {0, broker::kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS},
                     "map a page")) {}
  ~Heir() { twin.tracee.call(SYS_munmap, {page, broker::kPageBytes}); }
  Heir(const Heir&) = delete;
  Heir& operator=(const Heir&) = delete;

  int64_t call(uint64_t number, const broker::Arguments& arguments) const {  // NOLINT(*-nodiscard)
    return twin.tracee.call(number, arguments);
  }
  // Throws "cannot <purpose>" unless the twin has died.
  int64_t require(uint64_t number, const broker::Arguments& arguments,  // NOLINT(*-nodiscard)
                  std::string_view purpose) const {
    const int64_t result = call(number, arguments);
    space::require(twin, result, purpose);
    return result;
  }
  // Returns where it lies until the next one.
  template <typename T>
  [[nodiscard]] uint64_t put(const T& value) const {
    twin.tracee.memory().store(page, value);
    return page;
  }

  space::Twin& twin;
  uint64_t page;
};

}  // namespace tandem::recovery

// Counts the kernel calls of running processes, from outside and without slowing them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::test {

class CallCounter {
 public:
  // It takes root, and a kernel with tracepoints.
  static bool is_available();

  // `filter` is in the kernel's language, over the fields of the tracepoint.
  CallCounter(const std::vector<pid_t>& processes, const std::string& tracepoint,
              const std::string& filter);

  [[nodiscard]] double count() const;

 private:
  std::vector<UniqueFd> counters_;
};

}  // namespace tandem::test

// Which of the program's descriptors lead to a log.
#pragma once

#include <sys/stat.h>

#include <set>

#include "ghumvee/core/tasks/world.h"

namespace tandem::masking {

class Logs {
 public:
  explicit Logs(const tasks::World& world);

  bool include(tasks::Task& task, uint64_t fd);

 private:
  using Identity = std::pair<dev_t, ino_t>;

  [[nodiscard]] bool matches(const std::string& path) const;

  const tasks::World& world_;
  Identity standard_error_;
  std::set<Identity> files_;  // A log stays one when it is rotated or deleted.
};

}  // namespace tandem::masking

// Which of the program's descriptors lead to a log.
#pragma once

#include <set>

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/platform/base/file_identity.h"

namespace tandem::masking {

class Logs {
 public:
  explicit Logs(const tasks::World& world);

  bool include(tasks::Task& task, uint64_t fd);

 private:
  [[nodiscard]] bool matches(const std::string& path) const;

  const tasks::World& world_;
  FileIdentity standard_error_;
  std::set<FileIdentity> files_;  // A log stays one when it is rotated or deleted.
};

}  // namespace tandem::masking

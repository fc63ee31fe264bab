// ELF core files of stopped processes, for `gdb PROGRAM CORE`.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <functional>
#include <string>
#include <vector>

#include "broker/window.h"
#include "ghumvee/formats/evidence/core_mappings.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::evidence {

struct CoreThread {
  pid_t tid = 0;  // The real one.
  user_regs_struct registers{};
};

struct CoreSubject {
  pid_t pid = 0;
  std::vector<CoreThread> threads;  // The faulty one first.
  int signal = 0;
  // Asked about each mapping. A secret one is left out, and every register and aligned word that
  // points into it is zeroed.
  std::function<bool(broker::Span)> is_secret;
};

// As procfs gives them.
struct ProcessTexts {
  std::string auxiliary_vector;
  std::string command_line;
  std::string name;
};

struct CoreSummary {
  uint64_t bytes = 0;
  bool is_complete = true;  // False if memory was left out to keep to the limit.
};

class CoreFile {
 public:
  static constexpr uint64_t kDefaultLimit = 1ULL << 30U;

  // Only opens the process's files in procfs, which is quick. Do this in the tracer: Yama refuses
  // them to a child of it.
  explicit CoreFile(CoreSubject subject);

  // Any thread, or a forked child, may call this while the subject's threads stay stopped. The file
  // is new, has mode 0600 and is no longer than `limit`: stacks and small mappings go in first.
  // Throws an Error, and then leaves no file.
  [[nodiscard]] CoreSummary write(const std::string& path, uint64_t limit = kDefaultLimit) const;

 private:
  [[nodiscard]] CoreSummary write_to(int fd, uint64_t limit) const;

  CoreSubject subject_;
  UniqueFd memory_;
  UniqueFd mappings_;
  UniqueFd page_map_;
  ProcessTexts texts_;
};

std::string core_notes(const CoreSubject& subject, ProcessTexts texts,
                       const CoreMappings& mappings);

}  // namespace tandem::evidence

// A process of tandem's own that is cloned from a leader, and shares its descriptors.
#pragma once

#include <memory>

#include "ghumvee/core/space/crew.h"

namespace tandem::space {

class Companion {
 public:
  // For a stopped twin that has the program's descriptors. `also_shared` has flags of clone. The
  // companion stays stopped. Null if the kernel refuses a process.
  static std::unique_ptr<Companion> start(tracee::Reaper& reaper, Twin& twin, uint64_t also_shared,
                                          std::string_view name);

  Companion(tracee::Reaper& reaper, tracee::RealPid pid);
  // The descriptors have closed when this returns, unless the twin still has them.
  ~Companion();

  [[nodiscard]] tracee::RealPid pid() const { return tracee.tid(); }
  // Empty, with errno, if it fails.
  [[nodiscard]] UniqueFd copy_descriptor(int fd) const;

  tracee::Tracee tracee;

 private:
  tracee::Reaper& reaper_;
  UniqueFd pidfd_;
};

// While the twin that has started it lives on, which must then reap it.
void dismiss(std::unique_ptr<Companion> companion, Twin& twin);

}  // namespace tandem::space

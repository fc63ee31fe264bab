// A process that shares a leader's descriptors and memory and never runs, so that both outlast it.
//
// The kernel does stop a killed tracee before it closes anything. But a resume that was meant for
// its previous stop can release it from there, and no request can rule that out.
#pragma once

#include <memory>

#include "ghumvee/space/crew.h"

namespace tandem::tasks {

class Keeper {
 public:
  // For a stopped twin that has the program's descriptors. Null if the kernel refuses a process.
  static std::unique_ptr<Keeper> start(tracee::Reaper& reaper, space::Twin& twin);

  Keeper(tracee::Reaper& reaper, tracee::RealPid pid);
  // The descriptors have closed when this returns, unless the twin still has them.
  ~Keeper();
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  [[nodiscard]] tracee::RealPid pid() const { return tracee.tid(); }
  // Empty, with errno, if it fails.
  [[nodiscard]] UniqueFd copy_descriptor(int fd) const;

  tracee::Tracee tracee;

 private:
  tracee::Reaper& reaper_;
  UniqueFd pidfd_;
};

// While the twin that has started it lives on, which must then reap it.
void dismiss(std::unique_ptr<Keeper> keeper, space::Twin& twin);

}  // namespace tandem::tasks

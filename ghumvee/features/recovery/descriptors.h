// Moves a process's descriptors from its keeper to its heir, under the same numbers.
#pragma once

#include <fcntl.h>
#include <sys/epoll.h>

#include <vector>

#include "ghumvee/core/space/companion.h"
#include "ghumvee/core/tasks/pids.h"
#include "ghumvee/features/recovery/heir.h"

namespace tandem::recovery {

// What belongs to a process rather than to its open files, and so does not come along.
struct Claims {
  struct Lock {
    int fd;
    struct flock range;
  };
  struct Owner {
    int fd;
    f_owner_ex owner;  // With a visible pid.
  };
  struct Watch {
    int epoll_fd;
    int fd;
    epoll_event event;
  };

  std::vector<Lock> locks;
  std::vector<Owner> owners;
  std::vector<Watch> signal_watches;  // An epoll set waits for the signals of whoever added one.
};

// The keeper's stay as they are, so another heir can try if this one dies.
Claims copy_descriptors(const space::Companion& keeper, tracee::RealPid former_process,
                        const tasks::PidAliases& former_pids, const Heir& heir);

// Closes the keeper's, which frees the locks.
void move_claims(const Claims& claims, space::Companion& keeper, const tasks::PidAliases& pids,
                 const Heir& heir);

}  // namespace tandem::recovery

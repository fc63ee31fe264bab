// The processes that this one has started, and all that those have. It adopts their orphans.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>

namespace tandem::trials {

// Kills and reaps all descendants when it ends, so it must outlive each Child.
class Descendants {
 public:
  Descendants();
  Descendants(const Descendants&) = delete;
  Descendants& operator=(const Descendants&) = delete;
  ~Descendants();
};

// From the inode of each socket that a descendant holds to that process.
std::multimap<uint64_t, pid_t> sockets_of_descendants();

}  // namespace tandem::trials

// Files that ghumvee and the twins of a crew have open for a moment.
#pragma once

#include <optional>

#include "broker/domain_state.h"
#include "ghumvee/core/space/crew.h"

namespace tandem::space {

class HiddenRegion;

// ghumvee's descriptor `file`, lent to the followers. The leader has its own, or needs none.
class Loan {
 public:
  Loan(const Crew& crew, const HiddenRegion& hidden, int file, int leader_fd = -1);
  // Each follower gets the file that `file_for` gives.
  Loan(const Crew& crew, const HiddenRegion& hidden,
       const std::function<int(const Twin&)>& file_for, int leader_fd);

  [[nodiscard]] uint64_t fd_in(const Twin& twin) const { return fds_.at(twin.replica.index); }
  void close_in(std::span<Twin* const> twins) const;

 private:
  std::array<uint64_t, broker::kMaxReplicas> fds_{};
};

// A file in memory, until each twin has mapped it.
struct SharedFile : Loan {
  // Its size is sealed. Null if the leader has no descriptor to spare, or has died.
  static std::optional<SharedFile> create(const Crew& crew, const HiddenRegion& hidden,
                                          std::string_view name, uint64_t bytes);

  // From now on, only the mappings that exist can change the file.
  void seal() const;

  UniqueFd own;
};

}  // namespace tandem::space

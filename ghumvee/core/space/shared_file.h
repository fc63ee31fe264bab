// A file in memory that ghumvee and all of a crew have open, until each has mapped it.
#pragma once

#include <optional>

#include "broker/domain_state.h"
#include "ghumvee/core/space/crew.h"

namespace tandem::space {

class HiddenRegion;

struct SharedFile {
  // Its size is sealed. Null if the leader has no descriptor to spare, or has died.
  static std::optional<SharedFile> create(const Crew& crew, const HiddenRegion& hidden,
                                          std::string_view name, uint64_t bytes);

  [[nodiscard]] uint64_t fd_in(const Twin& twin) const { return fds.at(twin.replica.index); }
  // From now on, only the mappings that exist can change the file.
  void seal() const;
  void close_in(const Crew& crew) const;

  UniqueFd own;
  std::array<uint64_t, broker::kMaxReplicas> fds{};
};

}  // namespace tandem::space

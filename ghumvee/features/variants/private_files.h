// Files that one replica alone has open. Each function gives what the replica's call returns.
#pragma once

#include "ghumvee/features/variants/consultation.h"

namespace tandem::variants {

inline constexpr size_t kMaxPrivateFiles = 256;  // In one process of one replica.

// The arguments of open, openat and creat alike.
struct Opening {
  explicit Opening(const Asker& asker);

  size_t path_at;
  int flags;
  mode_t mode;
};

// The replica opens the file itself, so its own credentials and root apply.
int64_t open_private_file(Asker& asker);
// The same with other flags, for ghumvee's use only. Empty, with errno, if it fails.
UniqueFd open_as_replica(Asker& asker, int flags);

// Gives the replica a number for a file that ghumvee has opened.
int64_t adopt_private_file(Asker& asker, UniqueFd file, int flags);

// With layouts of their own, no replica can make sense of another's /proc/self/maps.
bool opens_own_map(const Asker& asker);
int64_t open_own_map(Asker& asker);

// A call that names a private descriptor. Only a loader may map one as code.
int64_t use_private_file(Asker& asker, bool is_loaders);

// The positions of the arguments that name files.
std::vector<size_t> path_positions(const broker::Row& row);

// Absolute, and through the replica's chroot. Null if it starts at a descriptor or holds `..`.
std::optional<std::string> whole_path(const Asker& asker, size_t position);

// And the call does nothing that could lead out of them, as making a link would.
bool names_only_private_paths(const Asker& asker);

}  // namespace tandem::variants

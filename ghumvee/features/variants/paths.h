// The paths that a call names, as ghumvee sees them.
#pragma once

#include "ghumvee/features/variants/consultation.h"

namespace tandem::variants {

// The positions of the arguments that name files.
std::vector<size_t> path_positions(const broker::Row& row);

// Absolute, and through the replica's chroot. Null if it starts at a descriptor or holds `..`.
std::optional<std::string> whole_path(const Asker& asker, size_t position);

// And the call does nothing that could lead out of them, as making a link would.
bool names_only_private_paths(const Asker& asker);

}  // namespace tandem::variants

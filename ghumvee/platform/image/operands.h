#pragma once

#include <sys/user.h>

#include <optional>
#include <vector>

#include "ghumvee/platform/image/bytes.h"

namespace tandem::image {

// The addresses that the instruction in `bytes` names, when it runs with these registers. Null if
// they cannot be told.
std::optional<std::vector<uint64_t>> memory_operands(ByteView bytes,
                                                     const user_regs_struct& registers);

}  // namespace tandem::image

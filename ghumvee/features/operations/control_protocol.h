// What both ends of the control socket agree on.
#pragma once

#include <cstddef>

namespace tandem::operations {

inline constexpr int kControlSchema = 1;
inline constexpr size_t kMostControlBytes = 4U << 20U;  // Of a request or a reply.

}  // namespace tandem::operations

// Warnings about code that is less well guarded than the rest, at exec and when it is mapped.
#pragma once

#include <string_view>

#include "ghumvee/core/tasks/world.h"

namespace tandem::tasks {

// Says nothing if `count` is 0.
void warn_of_gadgets(World& world, std::string_view place, size_t count);
void warn_of_writable_code(World& world);
void warn_of_unshuffled(World& world, std::string_view file);

}  // namespace tandem::tasks

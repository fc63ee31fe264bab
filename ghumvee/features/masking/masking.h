// Output that differs only by addresses: it is masked in logs, and comes back as it was through the
// program's own pipes.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::masking {

std::unique_ptr<tasks::Feature> address_masking(tasks::World& world);

}  // namespace tandem::masking

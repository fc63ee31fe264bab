// Output in which each replica spells its own address for one place is written with that masked.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::masking {

struct Text {
  broker::Window window;
  std::vector<std::byte> bytes;
};

// Makes the texts equal. False if they differ by anything else, and they are then of no use.
bool mask_addresses(std::span<Text> texts);

std::unique_ptr<tasks::Feature> address_masking(tasks::World& world);

}  // namespace tandem::masking

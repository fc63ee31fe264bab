// Ranks the latest inputs by how likely each is to have caused a divergence.
#pragma once

#include "ghumvee/features/forensics/inputs.h"

namespace tandem::forensics {

std::vector<report::Suspect> suspects_among(tasks::World& world, tasks::Task& task,
                                            const Inputs& inputs,
                                            const report::Divergence& divergence);

}  // namespace tandem::forensics

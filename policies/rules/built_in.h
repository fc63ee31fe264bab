// The .rules files of this folder, built into the binary.
#pragma once

#include "policies/presets.h"

namespace tandem::rules {

std::span<const policies::Preset> built_in_sets();
inline policies::Names built_in_names() { return policies::preset_names(built_in_sets()); }

}  // namespace tandem::rules

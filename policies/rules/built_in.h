// The .rules files of this folder, built into the binary.
#pragma once

#include "policies/presets.h"

namespace tandem::rules {

policies::Names built_in_names();
const policies::Preset* find_built_in(std::string_view name);

}  // namespace tandem::rules

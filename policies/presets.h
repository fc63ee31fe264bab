// The YAML files of this folder, built into the binary.
#pragma once

#include <span>
#include <string_view>

#include "policies/bad_input.h"

namespace tandem::policies {

inline constexpr std::string_view kDefaultPreset = "guarded";

struct Preset {
  std::string_view name;
  std::string_view text;
};

std::span<const Preset> presets();
Names preset_names(std::span<const Preset> among = presets());
const Preset* find_preset(std::string_view name, std::span<const Preset> among = presets());

}  // namespace tandem::policies

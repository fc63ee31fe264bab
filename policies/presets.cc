#include "policies/presets.h"

#include <algorithm>
#include <array>

// NOLINTBEGIN(modernize-avoid-c-arrays): the assembler defines these.
extern "C" const char preset_strict_begin[], preset_strict_end[];
extern "C" const char preset_base_begin[], preset_base_end[];
extern "C" const char preset_nonsocket_ro_begin[], preset_nonsocket_ro_end[];
extern "C" const char preset_nonsocket_rw_begin[], preset_nonsocket_rw_end[];
extern "C" const char preset_socket_ro_begin[], preset_socket_ro_end[];
extern "C" const char preset_socket_rw_begin[], preset_socket_rw_end[];
extern "C" const char preset_guarded_begin[], preset_guarded_end[];
extern "C" const char preset_server_begin[], preset_server_end[];
extern "C" const char preset_fast_begin[], preset_fast_end[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace tandem::policies {

std::span<const Preset> presets() {
  static const auto kPresets = std::to_array<Preset>({
      {"strict", {preset_strict_begin, preset_strict_end}},
      {"base", {preset_base_begin, preset_base_end}},
      {"nonsocket-ro", {preset_nonsocket_ro_begin, preset_nonsocket_ro_end}},
      {"nonsocket-rw", {preset_nonsocket_rw_begin, preset_nonsocket_rw_end}},
      {"socket-ro", {preset_socket_ro_begin, preset_socket_ro_end}},
      {"socket-rw", {preset_socket_rw_begin, preset_socket_rw_end}},
      {"guarded", {preset_guarded_begin, preset_guarded_end}},
      {"server", {preset_server_begin, preset_server_end}},
      {"fast", {preset_fast_begin, preset_fast_end}},
  });
  return kPresets;
}

Names preset_names(std::span<const Preset> among) {
  Names names;
  for (const Preset& preset : among) names.push_back(preset.name);
  return names;
}

const Preset* find_preset(std::string_view name, std::span<const Preset> among) {
  const auto found = std::ranges::find(among, name, &Preset::name);
  return found == among.end() ? nullptr : &*found;
}

}  // namespace tandem::policies

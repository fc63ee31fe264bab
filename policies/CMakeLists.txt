tandem_library(policies . broker fmt::fmt nlohmann_json::nlohmann_json yaml-cpp)

file(GLOB presets CONFIGURE_DEPENDS *.yaml)
foreach(preset IN LISTS presets)
  cmake_path(GET preset STEM name)
  string(MAKE_C_IDENTIFIER preset_${name} symbol)
  tandem_embed(policies ${symbol} ${preset})
endforeach()

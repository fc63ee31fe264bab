#pragma once

#include <string_view>

namespace tandem {

// CMakeLists.txt reads this line.
inline constexpr std::string_view kVersion = "0.2.0";

}  // namespace tandem

// The names that rules may write for numbers.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

namespace tandem::rules {

// Common flags, clocks and signals, and each operation that the call table knows by a constant.
const std::map<std::string_view, int64_t>& constants();

}  // namespace tandem::rules

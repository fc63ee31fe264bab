#pragma once

#include <string>

namespace tandem::config {

// The JSON Schema of a config file.
std::string config_schema();

}  // namespace tandem::config

#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace tandem::operations {

// The reply to a status request, for people, in plain ASCII.
std::string status_text(const nlohmann::ordered_json& status);

}  // namespace tandem::operations

// The commands under `tandem policy`. Each returns what it prints, or throws.
#pragma once

#include <optional>
#include <string>

namespace tandem::cli {

std::string list_presets();
std::string show_policy(const std::string& policy);
std::string check_policy(const std::string& policy);
std::string explain_call(const std::string& policy, const std::string& call,
                         const std::string& operation);

struct LearnRequest {
  std::string events_file;
  std::optional<std::string> extends;
  std::optional<std::string> hot_share;
};

// Its warnings go to standard error.
std::string learn_policy(const LearnRequest& request);

}  // namespace tandem::cli

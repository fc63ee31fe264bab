// Replicas that are unlike the leader, and the differences to tolerate.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/rules/rule.h"

namespace tandem::config {

// What is not set here is as in the leader.
struct Variant {
  std::string program;
  std::optional<std::vector<std::string>> arguments;
  std::vector<std::pair<std::string, std::string>> environment;  // On top of the leader's.
};

struct VariantOptions {
  // Whether any of the rules bears on replicas that vote.
  [[nodiscard]] bool has_rules_for_voters() const;

  std::vector<Variant> list;  // They are the last replicas, and count in RunOptions::replicas.
  rules::RuleSet rules;
};

}  // namespace tandem::config

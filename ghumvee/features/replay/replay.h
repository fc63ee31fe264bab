// `tandem replay`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policies/rules/rule.h"

namespace tandem::replay {

struct Request {
  std::string file;
  std::vector<std::string> variants;
  std::vector<std::vector<std::string>> observers;
  rules::RuleSet rules;
  std::optional<uint64_t> stop_at;  // A record.
  std::string core_file;
  std::optional<uint32_t> core_replica;
  std::string events_file;
  bool shows_progress = true;
};

// Both return the exit status, and throw Error.
int replay(const Request& request);
int judge_variants(const Request& request);

}  // namespace tandem::replay

// Examples of calls that together meet every way in which some conditions can hold or fail. Two
// lists of clauses that agree on those agree on all calls.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/clauses.h"

namespace tandem::policies {

struct Case {
  Facts facts;
  std::string text;  // Such as "/etc/shadow" or "AF_INET SOCK_RAW". Empty without conditions.
};

// Rows share their rules, so this keeps what it has found.
class Cases {
 public:
  // The lists are of one row. Null if their patterns overlap in too many ways to try.
  const std::optional<std::vector<Case>>& of(const std::vector<const Clauses*>& lists);

 private:
  std::map<std::vector<const Condition*>, std::optional<std::vector<Case>>> found_;
};

// The same for what may follow two paths, by which a folder would be known before and after a move.
std::optional<std::vector<std::string>> endings_that_differ(const Clauses& clauses,
                                                            const std::string& from,
                                                            const std::string& to);

}  // namespace tandem::policies

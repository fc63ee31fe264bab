// Text that the policy tools print: wrapped prose, and rules as YAML.
#pragma once

#include <string>
#include <string_view>

#include "broker/route.h"
#include "policies/clauses.h"
#include "policies/vocabulary.h"

namespace tandem::policies {

// Whole lines of at most 100 columns. The first starts with `first`, the others with `rest`.
std::string wrap(std::string_view text, std::string_view first, std::string_view rest);

// "a, b, c".
std::string joined(const Names& names);
// "close, fcntl (F_GETFD, F_SETFD)".
std::string listed(const Rows& rows);

// As wrapped lines that start with `#`.
std::string yaml_comment(std::string_view text, const std::string& margin = "");

// `key` has its margin and its colon.
std::string yaml_list(const std::string& key, const Names& names);

// A YAML scalar that reads back as `text`.
std::string yaml_text(std::string_view text);

// A list item with the keys that pick rows. Further keys go at `indent` + 2.
std::string yaml_selection(const Names& calls, const Names& operations, broker::FdKinds kinds,
                           size_t indent);

// The keys of a rule that follow those.
std::string yaml_ruling(const Condition* condition, const Verdict& verdict);

}  // namespace tandem::policies

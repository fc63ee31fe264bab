// Text that the policy tools print: wrapped prose, and rules as YAML.
#pragma once

#include <string>
#include <string_view>

#include "broker/route.h"
#include "policies/bad_input.h"

namespace tandem::policies {

// Whole lines of at most 100 columns. The first starts with `first`, the others with `rest`.
std::string wrap(std::string_view text, std::string_view first, std::string_view rest);

// "a, b, c".
std::string joined(const Names& names);

// A YAML scalar that reads back as `text`.
std::string yaml_text(std::string_view text);

// A list item with the keys that pick rows. Further keys go at `indent` + 2.
std::string yaml_selection(const Names& calls, const Names& operations, broker::FdKinds kinds,
                           size_t indent);

}  // namespace tandem::policies

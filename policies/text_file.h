// The files that people write for tandem are small, and are read whole. Everything throws BadInput.
#pragma once

#include <string>
#include <string_view>

#include "policies/bad_input.h"

namespace tandem::policies {

inline constexpr size_t kMaxFileBytes = 256 << 10;

// The error for a file that could not be opened or read, with the reason that errno holds.
BadInput cannot_read(const std::string& path, const Location& named_at);

// Stops just past the limit. A failure is blamed on `named_at`, where the name was written.
std::string read_text_file(const std::string& path, const Location& named_at);

void expect_within_limit(std::string_view text, const std::string& source);

int line_at(std::string_view text, size_t offset);

}  // namespace tandem::policies

#include "policies/text_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

namespace tandem::policies {

BadInput cannot_read(const std::string& path, const Location& named_at) {
  const std::string reason = std::generic_category().message(errno);
  return {named_at, fmt::format("cannot read '{}': {}", printable(path), reason)};
}

std::string read_text_file(const std::string& path, const Location& named_at) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) throw cannot_read(path, named_at);
  text.resize(file.gcount());
  return text;
}

void expect_within_limit(std::string_view text, const std::string& source) {
  if (text.size() <= kMaxFileBytes) return;
  throw BadInput({source, line_at(text, kMaxFileBytes)},
                 fmt::format("too large: the limit of {} KiB ends here", kMaxFileBytes >> 10));
}

int line_at(std::string_view text, size_t offset) {
  return 1 + static_cast<int>(std::ranges::count(text.substr(0, offset), '\n'));
}

}  // namespace tandem::policies

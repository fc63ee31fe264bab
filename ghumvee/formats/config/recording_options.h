// Recording, and the observers that follow it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::config {

struct RecordingOptions {
  [[nodiscard]] bool is_wanted() const { return !file.empty() || !observers.empty(); }

  std::string file;
  uint64_t limit_bytes = UINT64_MAX;
  std::vector<std::vector<std::string>> observers;
  uint64_t observer_buffer_bytes = 0;
  bool waits_for_observers = false;
};

inline constexpr size_t kMaxObservers = 8;

// Splits at spaces, and knows quotes and backslashes as a shell does. Throws Error.
std::vector<std::string> words_of_command(std::string_view text);

}  // namespace tandem::config

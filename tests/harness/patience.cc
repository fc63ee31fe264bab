#include "tests/harness/patience.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <thread>

namespace tandem::test {

bool full_form() {
  const char* value = std::getenv("TANDEM_TEST_FULL");
  return value != nullptr && std::string_view(value) == "1";
}

int short_or_full(int short_value, int full_value) {
  return full_form() ? full_value : short_value;
}

std::chrono::seconds load_time() {
  const char* value = std::getenv("TANDEM_TEST_SECONDS");
  return std::chrono::seconds(value != nullptr ? std::stoi(value) : short_or_full(1, 60));
}

bool eventually(const std::function<bool()>& condition, Duration limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (Duration pause = 1ms; !condition(); pause = std::min(pause + 1ms, 50ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace tandem::test

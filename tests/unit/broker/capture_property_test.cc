#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "broker/call_table.h"
#include "tests/unit/broker/capture_trial.h"

namespace tandem::broker {
namespace {

TEST(Capture, HoldsItsPropertiesForArbitraryCallsOfEveryRow) {
  constexpr int kCallsPerRow = 40;
  std::mt19937 random(1);
  std::vector<uint8_t> choices(256);
  for (const Row& row : rows()) {
    for (int call = 0; call < kCallsPerRow; ++call) {
      for (uint8_t& choice : choices) choice = random();
      ASSERT_NO_THROW(try_capture(index_of(row), choices)) << row.name << ", call " << call;
    }
  }
}

}  // namespace
}  // namespace tandem::broker

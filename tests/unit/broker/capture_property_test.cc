#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <vector>

#include "broker/call_table.h"
#include "broker/capture.h"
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

class NoMemory final : public ProgramMemory {
  size_t read(uint64_t /*address*/, void* /*to*/, size_t /*size*/) override { return 0; }
  size_t write(uint64_t /*address*/, const void* /*from*/, size_t /*size*/) override { return 0; }
  size_t writable(uint64_t /*address*/, size_t /*size*/) override { return 0; }
};

// ghumvee goes by the staged arguments, so they must never lead it to another operation.
TEST(Capture, StagesArgumentsThatPickTheSameRow) {
  NoMemory memory;
  std::vector<std::byte> scratch(1U << 20U);
  const auto call = std::make_unique<Capture>();
  const auto expect_same_row = [&](uint32_t number, const Arguments& arguments) {
    const Row& row = find_row(number, arguments);
    if (capture_call(*call, row, arguments, memory, {}, scratch) != 0) return;
    ASSERT_EQ(&find_row(number, call->staged), &row) << row.name << " " << row.operation;
  };
  for (const Row& row : rows()) {
    Arguments arguments{};
    for (const Selector& selector : row.selectors) {
      if (selector.arg != kNoArg) arguments.at(selector.arg) = selector.value;
    }
    for (const Selector& selector : row.selectors) {
      for (uint32_t change = 0; selector.arg != kNoArg && change < 160; ++change) {
        Arguments other = arguments;
        other.at(selector.arg) ^= change < 128 ? change : 1U << (change - 128);
        expect_same_row(row.number, other);
      }
    }
  }
}

}  // namespace
}  // namespace tandem::broker

// Stands in for IP-MON, so that rewritten code can run in the test's own process.
#pragma once

#include <cstdint>

namespace tandem::image {

inline constexpr uint64_t kFakeTimestamp = 0x1122334455667788;

// Counts the calls, answers the made-up ones, and passes the others on to the kernel.
class FakeGate {
 public:
  FakeGate();
  FakeGate(const FakeGate&) = delete;
  FakeGate& operator=(const FakeGate&) = delete;
  // Fails the test if a return address did not follow a `syscall` instruction.
  ~FakeGate();

  [[nodiscard]] uint64_t calls(uint32_t number) const;

  // The next call returns this and does not reach the kernel.
  void answer_next_with(int64_t result);

  struct State;

 private:
  State* state_;
};

}  // namespace tandem::image

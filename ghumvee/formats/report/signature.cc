// A signature is made of places in files, which no layout moves, and of nothing that a client picks
// freely, such as the target of a jump.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "broker/spelling.h"
#include "ghumvee/formats/report/comparison.h"

namespace tandem::report {
namespace {

// The outer frames tell more about the way to a fault than about the fault.
constexpr size_t kSignedFrames = 12;

// FNV-1a, since std::hash may change with the library.
class Hash {
 public:
  void add(std::string_view part) {
    for (const char byte : part) step(byte);
    step('\0');
  }
  [[nodiscard]] std::string text(size_t digits) const {
    return fmt::format("{:016x}", value_ * kMixer).substr(0, digits);
  }

 private:
  // FNV leaves the last bytes little say in the upper bits.
  static constexpr uint64_t kMixer = 0x9e37'79b9'7f4a'7c15;

  void step(char byte) { value_ = (value_ ^ static_cast<uint8_t>(byte)) * 0x100'0000'01b3; }

  uint64_t value_ = 0xcbf2'9ce4'8422'2325;
};

bool is_digit(char byte) { return broker::digit_of(static_cast<std::byte>(byte)) < 16; }

// One that has failed stands at the fault. Otherwise a follower does, as the leader may have gone
// on.
const Account& witness_in(const Divergence& divergence) {
  const std::vector<Account>& accounts = divergence.accounts;
  auto found = std::ranges::find(accounts, true, &Account::has_failed);
  if (found == accounts.end()) {
    found = std::find_if(accounts.begin() + 1, accounts.end(),
                         [](const Account& account) { return account.row != nullptr; });
  }
  return found == accounts.end() ? accounts.front() : *found;
}

void add_place(Hash& hash, const Divergence& divergence) {
  const Account& witness = witness_in(divergence);
  if (divergence.reason == Reason::Violation) hash.add(witness.happened);
  if (witness.row != nullptr) hash.add(witness.row->name);
  size_t count = 0;
  for (const std::string& line : witness.backtrace) {
    if (count == kSignedFrames || !names_place(line)) continue;
    hash.add(std::string_view(line).substr(line.find(' ') + 1));
    ++count;
  }
}

}  // namespace

// A server sends all its replies from one place, so the words before an address must tell.
std::string label_of_leak(const Divergence& divergence) {
  constexpr size_t kLowDigits = 8;
  constexpr size_t kReach = 24;
  const Comparison comparison(divergence);
  const auto [bytes, offset] = comparison.differing_bytes(0);
  const std::string_view digits = bytes.substr(offset, kLowDigits);
  if (digits.size() < kLowDigits || !std::ranges::all_of(digits, is_digit)) return {};
  size_t end = offset;
  while (end > 0 && is_digit(bytes[end - 1])) --end;
  std::string label;
  for (size_t at = end; at > 0 && end - at < kReach && bytes[at - 1] != '\n'; --at) {
    // Other numbers may stand there, such as the time.
    if (std::isalpha(static_cast<uint8_t>(bytes[at - 1])) != 0 && !is_digit(bytes[at - 1]))
      label += bytes[at - 1];
  }
  return label;
}

std::string signature_of(const Divergence& divergence) {
  if (divergence.recorded) return divergence.recorded->signature;
  const Assessment assessment = assess(divergence);
  Hash hash;
  Hash label;
  hash.add(name_of(assessment));
  hash.add(divergence.program.substr(divergence.program.rfind('/') + 1));
  if (assessment == Assessment::HeapError && divergence.heap_error &&
      divergence.heap_error->block) {
    // One error shows at various places, as the heap happens to lie.
    hash.add(divergence.heap_error->name());
    hash.add(divergence.heap_error->block->allocated_at);
  } else if (assessment != Assessment::Timeout && !divergence.has_outside_cause &&
             !divergence.accounts.empty()) {
    add_place(hash, divergence);
    label.add(label_of_leak(divergence));
  }
  return hash.text(kPlaceDigits) + label.text(4);
}

}  // namespace tandem::report

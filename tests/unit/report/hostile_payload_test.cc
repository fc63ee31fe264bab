// A replica writes its own records, so any bytes at all must give a short, plain report.
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <random>
#include <string>

#include "ghumvee/formats/report/divergence_text.h"
#include "ghumvee/formats/report/event_log.h"
#include "tests/unit/report/accounts.h"

namespace tandem::report {
namespace {

// Pure noise fails at its first header, so these payloads are well formed, and then damaged.
class Forger {
 public:
  explicit Forger(uint64_t seed) : random_(seed) {}

  Divergence divergence(const broker::Row& row) {
    Divergence result{static_cast<Reason>(below(7)), {account(row)}};
    for (size_t followers = below(4); followers > 0; --followers) {
      Account next = below(8) == 0 ? account(broker::rows()[below(broker::rows().size())])
                                   : result.accounts[0];
      damage(next.payload);
      if (below(16) == 0) next.row = nullptr;
      result.accounts.push_back(next);
    }
    damage(result.accounts[0].payload);
    return result;
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  // Small values are common, because they make families, terminators and lengths.
  std::string noise(size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(below(2) == 0 ? below(3) : below(256));
    return bytes;
  }

  Account account(const broker::Row& row) {
    Account result;
    result.row = &row;
    result.happened = noise(below(8));
    result.backtrace = {noise(below(8))};
    std::string payload;
    for (size_t arg = 0; arg < row.arg_count; ++arg) {
      payload += bytes_of(below(4) != 0 ? kBuffer : random_() >> below(64));
    }
    for (size_t pieces = below(6); pieces > 0 && row.arg_count > 0; --pieces) {
      const broker::PieceHeader header{
          .size = static_cast<uint32_t>(below(below(4) == 0 ? 300 : 32)),
          .arg = static_cast<uint8_t>(below(row.arg_count)),
          .part = static_cast<broker::Part>(below(2) * below(4)),
          .faulted = static_cast<uint16_t>(below(2))};
      payload += bytes_of(header);
      payload += noise(header.size);
    }
    result.payload.assign(payload.begin(), payload.end());
    return result;
  }

  void damage(std::vector<uint8_t>& payload) {
    if (payload.empty()) return;
    if (below(2) == 0) payload[below(payload.size())] = below(256);
    if (below(4) == 0) payload.resize(below(payload.size() + 16));
  }

  std::mt19937_64 random_;
};

void expect_short_and_plain(const Divergence& divergence) {
  for (const std::string& line : divergence_lines(divergence)) {
    ASSERT_TRUE(is_plain_ascii(line)) << line;
    ASSERT_LT(line.size(), 500) << line;
  }
  ASSERT_TRUE(is_plain_ascii(divergence_event(divergence)));
}

TEST(HostilePayload, NeverBreaksTheReportOfAnyRow) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    Forger forger(seed);
    for (const broker::Row& row : broker::rows()) {
      ASSERT_NO_FATAL_FAILURE(expect_short_and_plain(forger.divergence(row)))
          << "seed " << seed << ", " << row.name;
    }
  }
}

TEST(HostilePayload, AFloodOfEmptyPiecesIsMalformed) {
  Account flood = Call(SYS_read, {0, kBuffer, 0}).by(0);
  flood.payload.resize(8 << 20);
  const auto lines = divergence_lines({Reason::Violation, {flood}});
  EXPECT_EQ(lines.at(3), "  leader (pid 100): its record is cut short or malformed");
}

}  // namespace
}  // namespace tandem::report

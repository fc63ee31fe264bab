// The `denied` and `logged` events, which a program can provoke at will.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/row.h"
#include "ghumvee/formats/report/backtrace.h"

namespace tandem::report {

// A call that the policy logs, denies or kills for.
struct RuledCall {
  const broker::Row* row = nullptr;
  std::string_view route = "deny";
  bool runs = false;
  int error = 0;       // Only if it fails with one.
  std::string rule{};  // These two may be empty.
  std::string path{};
  pid_t pid = 0;
  // As an Enter record would hold it.
  std::function<std::vector<uint8_t>()> find_payload{};
  std::function<std::vector<Frame>()> find_backtrace{};
};

class EventLog;

class RuledCalls {
 public:
  void report(const RuledCall& call, EventLog& events, bool shows_payloads);

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<std::string> backtrace_of(const RuledCall& call, bool is_first);

  // The hashes of what was reported, for each operation and rule. One cannot crowd out another.
  std::map<std::string, std::set<size_t>> reported_;
  Clock::time_point backtraces_paid_until_;
};

}  // namespace tandem::report

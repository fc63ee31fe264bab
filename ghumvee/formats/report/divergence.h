// What is known about a divergence.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "broker/row.h"
#include "ghumvee/formats/report/assessment.h"
#include "ghumvee/formats/report/backtrace.h"
#include "ghumvee/formats/report/heap_error.h"

namespace tandem::report {

// What one replica did where the replicas parted.
struct Account {
  int replica = 0;
  pid_t pid = 0;
  // The call that it made, if any, with the payload of its Enter record. The payload comes from a
  // replica, so it may be cut short or malformed.
  const broker::Row* row = nullptr;
  std::vector<uint8_t> payload;
  // What happened in place of a call, such as "crashed with SIGSEGV at 0x10", or a remark on one.
  std::string happened;
  std::vector<std::string> backtrace;
  std::function<std::vector<Frame>()> find_backtrace{};  // `find_backtraces` runs it, once.
  bool has_failed = false;  // It is to blame whatever the others did, and `happened` says how.
  std::string core_file{};
};

enum class Reason : uint8_t {
  Call,
  Arguments,
  Result,
  Crash,
  Exit,
  Timeout,
  Violation,
  SharedFile,
  Heap
};

struct Divergence {
  void find_backtraces() {
    if (find_heap_error) heap_error = std::exchange(find_heap_error, {})();
    if (foreign_address && foreign_address->find_place)
      foreign_address->place = std::exchange(foreign_address->find_place, {})();
    for (Account& account : accounts) {
      if (account.find_backtrace)
        account.backtrace = lines_of(std::exchange(account.find_backtrace, {})());
    }
  }

  [[nodiscard]] std::string role_of(int replica) const {
    return replica == leader ? "leader" : "follower " + std::to_string(replica);
  }

  Reason reason = Reason::Call;
  std::vector<Account> accounts;
  bool may_be_race = false;  // Tasks that share memory have run at the same time.
  bool shows_payloads = true;
  int leader = 0;
  std::string program{};  // The file that the process runs, unless it is dead in all replicas.
  std::optional<HeapError> heap_error{};
  std::function<HeapError()> find_heap_error{};  // `find_backtraces` runs this too.
  std::optional<ForeignAddress> foreign_address{};
  bool leaks_address = false;
  bool differs_only_in_layout = false;  // The replicas have had no other way to part.
  bool has_outside_cause = false;       // A signal has hit one replica.
  std::vector<Suspect> suspects{};      // The likeliest first.
  std::optional<RecordedVerdict> recorded{};
  uint64_t count = 1;  // How often its signature has been seen.
};

}  // namespace tandem::report
